// Package limitstest sends a real server the costliest requests that its limits allow, and some that they do not. The
// server must stay within 512 MiB, and go on answering another principal.
package limitstest
