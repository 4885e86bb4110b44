// Package ops tests a built quern with the tools that operators use: Chromium, the
// OpenTelemetry Collector's receiver, tar and git. It is a module of its own, so that
// nothing else depends on the Collector. "make interop-ops" runs it.
package ops
