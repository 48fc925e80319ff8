package terminal

import (
	"fmt"
	"io"
	"time"

	"github.com/schollz/progressbar/v3"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

// Progress shows how rebuilds are getting on, one after another.
type Progress struct {
	Out io.Writer
	// Bar draws a bar that moves, for a terminal. Otherwise there is a line for each tenth of the way.
	Bar bool

	bar    *progressbar.ProgressBar
	tenths uint64
}

// Show takes the next message of a rebuild.
func (p *Progress) Show(step *boardlogv1.RebuildResponse) {
	name := Clean(step.GetProjection())
	percent := 100 * step.GetCommitsDone() / max(step.GetCommitsTotal(), step.GetCommitsDone(), 1)
	switch {
	case step.GetDone():
		p.End()
		fmt.Fprintf(p.Out, "%s: rebuilt from %s\n", name, Count(step.GetEvents(), "event"))
		for _, parked := range step.GetParked() {
			fmt.Fprintf(p.Out, "  %s is parked at event %d: %s\n",
				Clean(parked.GetBoardId()+parked.GetWorkspaceId()), parked.GetSeq(), Clean(parked.GetCause()))
		}
	case p.Bar:
		if p.bar == nil {
			p.bar = progressbar.NewOptions(100, progressbar.OptionSetWriter(p.Out), progressbar.OptionSetDescription(name),
				progressbar.OptionSetRenderBlankState(true), progressbar.OptionThrottle(50*time.Millisecond))
		}
		// The log grows meanwhile, so only the last message means the end. A bar is decoration, and may fail.
		_ = p.bar.Set(int(min(percent, 99)))
	case percent/10 > p.tenths:
		p.tenths = percent / 10
		fmt.Fprintf(p.Out, "%s: %d%%, %s\n", name, percent, Count(step.GetEvents(), "event"))
	}
}

// End takes the bar off the screen.
func (p *Progress) End() {
	if p.bar != nil {
		_ = p.bar.Clear()
	}
	p.bar, p.tenths = nil, 0
}
