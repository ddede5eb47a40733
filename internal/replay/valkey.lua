-- KEYS[1] is a sorted set of the used assertions, each scored by when it may be forgotten. One more
-- member, with a negative score, says since when the set is complete. Being one key, the set cannot
-- be evicted or flushed without that member. The member is named by the replication id, which
-- changes with each restart and failover, when the latest writes may have been lost.
--
-- ARGV is the caller's time; then, unless this is a sweep, the assertion's key, when it first could
-- have been used, and when it may be forgotten. Times are Unix seconds.
-- The reply is 0 for a first use, -1 for a repeat, or else the seconds until fresh assertions pass.
local set, now = KEYS[1], tonumber(ARGV[1])

local info = redis.call('INFO', 'replication')
local _, at = string.find(info, 'master_replid:', 1, true)
local marker = 'since:' .. string.sub(info, at + 1, at + 40)
local since = tonumber(redis.call('ZSCORE', set, marker))
if not since then
  since = -math.max(now, tonumber(redis.call('TIME')[1]))
  redis.call('ZREMRANGEBYSCORE', set, '-inf', '(0')
  redis.call('ZADD', set, since, marker)
end
since = -since

if not ARGV[2] then
  redis.call('ZREMRANGEBYSCORE', set, 0, '(' .. ARGV[1])
  return 0
end
if redis.call('ZADD', set, 'NX', ARGV[4], ARGV[2]) == 0 then
  return -1
end
return math.max(0, since + 1 - tonumber(ARGV[3]))
