// Package client submits jobs to a Culvert server, watches them and stops them.
//
// Make a [Client] with [New]. When the server refuses a request, the error is an
// [*Error]; any other error means that no answer came. A job that fails is not an
// error: its [Job.State] is [Failed], and [Job.Failure] says why.
package client
