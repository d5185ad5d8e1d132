// Sorts, hashes and allocates until it is killed, so that the collector runs too.
package main

import (
	"crypto/sha256"
	"math/rand"
	"sort"
	"strconv"
)

var kept uint64

// It needs no stack, so it sets no frame pointer.
//
//go:noinline
func square(value uint64) uint64 {
	for count := 0; count < 2000000; count++ {
		value = value*value + 1
	}
	return value
}

//go:noinline
func round() {
	words := make([]string, 10000)
	for at := range words {
		words[at] = strconv.Itoa(rand.Int())
	}
	sort.Strings(words)
	kept += square(uint64(sha256.Sum256([]byte(words[0]))[0]))
}

func main() {
	for {
		round()
	}
}
