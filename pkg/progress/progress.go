// Package progress tells the user what is going on: lines, and on a terminal bars.
package progress

import (
	"fmt"
	"io"
	"os"
	"sync"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
	"golang.org/x/term"
)

// Display is safe for concurrent use.
type Display struct {
	out      io.Writer
	terminal bool

	mu   sync.Mutex
	bars *mpb.Progress // nil until the first bar
}

// New returns a display that writes to out.
func New(out io.Writer) *Display {
	file, isFile := out.(*os.File)
	return &Display{out: out, terminal: isFile && term.IsTerminal(int(file.Fd()))}
}

// Printf shows one line.
func (d *Display) Printf(format string, args ...any) {
	d.mu.Lock()
	defer d.mu.Unlock()
	out := d.out
	if d.bars != nil {
		out = d.bars
	}
	_, _ = fmt.Fprintf(out, format+"\n", args...)
}

// Bar counts the bytes written to it, of total or, if that is not positive, of
// an unknown number. It is shown until it is closed.
func (d *Display) Bar(name string, total int64) *Bar {
	if !d.terminal {
		return &Bar{}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.bars == nil {
		d.bars = mpb.New(mpb.WithOutput(d.out), mpb.WithWidth(30))
	}
	counter := decor.Counters(decor.SizeB1000(0), "% .1f / % .1f")
	if total <= 0 {
		counter = decor.Current(decor.SizeB1000(0), "% .1f")
	}
	return &Bar{d.bars.AddBar(total, mpb.BarRemoveOnComplete(),
		mpb.PrependDecorators(decor.Name(name, decor.WCSyncSpaceR)),
		mpb.AppendDecorators(counter))}
}

// Close draws what is left. Lines may still follow.
func (d *Display) Close() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.bars != nil {
		d.bars.Wait()
		d.bars = nil
	}
}

// Bar is one transfer.
type Bar struct{ bar *mpb.Bar }

func (b *Bar) Write(data []byte) (int, error) {
	if b.bar != nil {
		b.bar.IncrBy(len(data))
	}
	return len(data), nil
}

// Close takes the bar away.
func (b *Bar) Close() {
	if b.bar != nil {
		b.bar.Abort(true)
	}
}

// Size spells a number of bytes.
func Size(bytes int64) string { return fmt.Sprintf("%.1f MB", float64(bytes)/1e6) }
