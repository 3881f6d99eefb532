package cli

import (
	"context"
	"io"
)

// interruptible lets a signal end a read that waits for a silent pipe.
func interruptible(ctx context.Context, in io.Reader) io.Reader { return &pipeReader{ctx: ctx, in: in} }

type pipeReader struct {
	ctx  context.Context
	in   io.Reader
	pipe *io.PipeReader
}

func (r *pipeReader) Read(p []byte) (int, error) {
	if r.pipe == nil {
		var w *io.PipeWriter
		r.pipe, w = io.Pipe()
		context.AfterFunc(r.ctx, func() { w.CloseWithError(r.ctx.Err()) })
		go func() { // may block until the process ends
			_, err := io.Copy(w, r.in)
			w.CloseWithError(err)
		}()
	}
	return r.pipe.Read(p)
}
