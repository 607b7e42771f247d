package receiver

// Tail returns a receiver that follows a file.
func Tail(path string, o FileOptions) Receiver { return File(path, o) }
