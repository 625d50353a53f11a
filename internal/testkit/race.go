//go:build race

package testkit

// Race is set under the race detector, where programs are larger and take far more memory.
const Race = true
