package job

// LogChunk is a piece of an attempt's output.
type LogChunk struct {
	Start int64 // where in the output it begins
	Data  []byte
}

// LogSpan is the bytes of an output from From up to To.
type LogSpan struct{ From, To int64 }
