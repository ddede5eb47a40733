package incident

import "slices"

// fairQueue serves its lanes in turn, and each lane its own lanes, so that a flood by one agent or
// one person delays and displaces only their own Incidents.
type fairQueue struct {
	size    int
	entries []*entry
	lanes   map[string]*fairQueue
	turns   []string
}

//nolint:gosec // An empty path returns before it is indexed.
func (q *fairQueue) push(path []string, e *entry) {
	q.size++
	if len(path) == 0 {
		q.entries = append(q.entries, e)
		return
	}
	if q.lanes == nil {
		q.lanes = map[string]*fairQueue{}
	}
	if q.lanes[path[0]] == nil {
		q.lanes[path[0]] = &fairQueue{}
		q.turns = append(q.turns, path[0])
	}
	q.lanes[path[0]].push(path[1:], e)
}

// pop takes the oldest entry of the lane whose turn it is. The queue must not be empty.
func (q *fairQueue) pop() *entry {
	q.size--
	if len(q.entries) > 0 {
		e := q.entries[0]
		q.entries = slices.Delete(q.entries, 0, 1)
		return e
	}
	name := q.turns[0]
	q.turns = append(q.turns[1:], name)
	e := q.lanes[name].pop()
	q.dropIfEmpty(len(q.turns) - 1)
	return e
}

// evict takes the oldest entry of the fullest lane. The queue must not be empty.
func (q *fairQueue) evict() *entry {
	if len(q.entries) > 0 {
		return q.pop()
	}
	q.size--
	fullest, most := 0, 0
	for turn, name := range q.turns {
		if size := q.lanes[name].size; size >= most {
			fullest, most = turn, size
		}
	}
	e := q.lanes[q.turns[fullest]].evict()
	q.dropIfEmpty(fullest)
	return e
}

func (q *fairQueue) dropIfEmpty(turn int) {
	if name := q.turns[turn]; q.lanes[name].size == 0 {
		delete(q.lanes, name)
		q.turns = slices.Delete(q.turns, turn, turn+1)
	}
}
