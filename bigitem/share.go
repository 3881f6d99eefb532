package bigitem

// Rows sums the pre-counts of tasks.
func Rows(tasks []Task) (total uint64) {
	for _, task := range tasks {
		total += task.Rows
	}
	return total
}

// ForShares returns limits under which n shares of so many rows come out within
// a sixteenth of their mean.
func (l Limits) ForShares(rows uint64, n int) Limits {
	l.Rows = min(l.Rows, max(1, rows/uint64(16*n)))
	return l
}

// Shares cuts tasks into n stretches of about as many rows each. Some may be empty.
func Shares(tasks []Task, n int) [][]Task {
	shares, total := make([][]Task, n), float64(Rows(tasks)+1)
	var before uint64
	for _, task := range tasks {
		i := int(float64(before+task.Rows/2) / total * float64(n)) // where its middle falls
		shares[i], before = append(shares[i], task), before+task.Rows
	}
	return shares
}
