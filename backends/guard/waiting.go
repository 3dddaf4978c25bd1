package guard

import "sync"

// sharedLines is how many full lines all the callers behind others may make up.
const sharedLines = 2

// waiting bounds a connection's callers, in flight or not. Those that want the same read, or the same table's turn,
// form a line, which takes only one of the connection's places. So a busy table cannot shut out the others.
type waiting struct {
	// limit bounds the number of lines, and the length of each.
	limit int

	mu      sync.Mutex
	lengths map[any]int
	callers int
}

// join puts a caller in the line for a subject, if there is room. It must then leave.
func (w *waiting) join(subject any) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	length, lines := w.lengths[subject], len(w.lengths)
	if length == 0 && lines >= w.limit || length >= w.limit || length > 0 && w.callers-lines >= sharedLines*w.limit {
		return false
	}
	w.lengths[subject]++
	w.callers++
	return true
}

func (w *waiting) leave(subject any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.callers--
	if w.lengths[subject]--; w.lengths[subject] == 0 {
		delete(w.lengths, subject)
	}
}

func (w *waiting) count() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.callers
}
