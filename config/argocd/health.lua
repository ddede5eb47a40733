-- Argo CD's health check for Chokepoint's kinds.
local status = obj.status or {}

-- Until the operator has seen this spec, the conditions describe an older one.
if status.observedGeneration ~= obj.metadata.generation then
  return {status = "Progressing", message = "Waiting for the operator"}
end

local conditions = {}
for _, condition in ipairs(status.conditions or {}) do
  conditions[condition.type] = condition
end

local stalled, ready = conditions.Stalled, conditions.Ready
if stalled and stalled.status == "True" then
  return {status = "Degraded", message = stalled.message}
end
if not ready then
  return {status = "Progressing", message = "Waiting for the operator"}
end
if ready.status == "True" then
  return {status = "Healthy", message = ready.message}
end
return {status = "Progressing", message = ready.message}
