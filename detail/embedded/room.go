package embedded

// room returns s with capacity for n more. Fresh memory costs a page fault per
// 4 KiB, which dominates a small load; append grows a large slice by a quarter
// and so touches five times its final size, where this touches under two.
func room[T any](s []T, n int) []T {
	if cap(s)-len(s) >= n {
		return s
	}
	return append(make([]T, 0, max(len(s)+n, 2*cap(s))), s...)
}
