package reader

import "math/bits"

// A lookup's time goes to waiting for memory. So these searches split their range in
// eight and not in two, which fetches seven keys at once, and never branch on a key.

func less(a, b uint64) int {
	_, borrow := bits.Sub64(a, b, 0)
	return int(borrow)
}

// search returns the first of some ascending keys that is at least key, or else the last.
func search(keys []uint64, key uint64) int {
	at, n := 0, len(keys)
	for n >= 8 {
		step := n >> 3
		k := keys[at+step-1:]
		at += step * (less(k[0], key) + less(k[step], key) + less(k[2*step], key) + less(k[3*step], key) +
			less(k[4*step], key) + less(k[5*step], key) + less(k[6*step], key))
		n -= 7 * step
	}
	for _, k := range keys[at : at+n-1] {
		at += less(k, key)
	}
	return at
}

// searchWords is search for n little-endian keys that lie stride bytes apart.
func searchWords(words []byte, stride, n int, key uint64) int {
	at := 0
	for n >= 8 {
		step := n >> 3
		w, gap := words[(at+step-1)*stride:], step*stride
		below := func(i int) int { return less(le.Uint64(w[i:i+8]), key) }
		at += step * (below(0) + below(gap) + below(2*gap) + below(3*gap) + below(4*gap) + below(5*gap) + below(6*gap))
		n -= 7 * step
	}
	for i, end := at*stride, (at+n-1)*stride; i < end; i += stride {
		at += less(le.Uint64(words[i:i+8]), key)
	}
	return at
}

// guess returns where among n keys from least to most a key would be if they were evenly
// spread, as counted and hashed ids mostly are. A right guess waits for memory once.
func guess(key, least, most uint64, n int) int {
	return min(n-1, int(float64(int64(key-least))/(float64(int64(most-least))+1)*float64(n)))
}
