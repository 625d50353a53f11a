// Package client talks to a Culvert server.
package client
