package terminal

import (
	"fmt"
	"io"
	"time"

	"github.com/schollz/progressbar/v3"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

// Progress displays the progress of a verification, or of rebuilds that run one after another.
type Progress struct {
	Out io.Writer
	// Bar selects an animated bar, for a terminal. Otherwise a line is printed for every 10% of progress.
	Bar bool
	// Verb is the word printed when a projection has switched generations: "rebuilt" or "reverted".
	Verb string

	bar       *progressbar.ProgressBar
	tenths    uint64
	differing int
}

// Show displays the next progress message of a rebuild.
func (p *Progress) Show(step *boardlogv1.RebuildResponse) {
	name, events := Clean(step.GetProjection()), Count(step.GetEvents(), "event")
	p.list(step.GetDifferences())
	switch {
	case step.GetCancelled():
		p.conclude("%s: cancelled\n", name)
	case step.GetDone() && step.DocumentsCompared != nil:
		changing := ""
		if step.GetDocumentsChanging() > 0 {
			changing = fmt.Sprintf(", and %d changed too often to tell", step.GetDocumentsChanging())
		}
		p.conclude(
			"%s: a rebuild from %s would change %d of %s%s\n",
			name,
			events,
			p.differing,
			Count(step.GetDocumentsCompared(), "document"),
			changing,
		)
	case step.GetDone() && p.Verb == "reverted":
		p.conclude("%s: reverted to generation %s\n", name, Clean(step.GetGeneration()))
	case step.GetDone():
		p.conclude("%s: %s from %s\n", name, p.Verb, events)
	case step.DocumentsCompared == nil:
		if step.GetTimeLeft() != nil {
			events += fmt.Sprintf(", %.0f a second, %s left", step.GetEventsPerSecond(), step.GetTimeLeft().AsDuration().Round(time.Second))
		}
		p.advance(name, step.GetCommitsDone(), step.GetCommitsTotal(), events)
	}
	for _, parked := range step.GetParked() {
		fmt.Fprintf(p.Out, "  %s\n", describeParked(parked))
	}
}

// ShowCheck displays the next progress message of a verification.
func (p *Progress) ShowCheck(step *boardlogv1.VerifyResponse) {
	p.list(step.GetDifferences())
	if !step.GetDone() {
		p.advance("verify", step.GetHistoriesDone(), step.GetHistoriesTotal(), Count(step.GetEvents(), "event"))
		return
	}
	outcome := "all agree"
	if step.GetFound() > 0 {
		outcome = Count(step.GetFound(), "difference")
	}
	if step.GetRepaired() > 0 {
		outcome += fmt.Sprintf(", %d repaired", step.GetRepaired())
	}
	events := Count(step.GetEvents(), "event")
	if step.GetFiles() > 0 {
		events += ", " + Count(step.GetFiles(), "file")
	}
	p.conclude("Checked %s, %s and %s: %s.\n",
		events, Count(step.GetSnapshots(), "snapshot"), Count(step.GetDocuments(), "document"), outcome)
}

func (p *Progress) advance(name string, done, total uint64, detail string) {
	// Stop at 99%: the log may still grow, so only the final message means that the work is done.
	percent := min(100*done/max(total, done, 1), 99)
	if !p.Bar {
		if percent/10 > p.tenths {
			p.tenths = percent / 10
			fmt.Fprintf(p.Out, "%s: %d%%, %s\n", name, percent, detail)
		}
		return
	}
	if p.bar == nil {
		p.bar = progressbar.NewOptions(100, progressbar.OptionSetWriter(p.Out), progressbar.OptionSetWidth(15),
			progressbar.OptionSetPredictTime(false), progressbar.OptionSetElapsedTime(false), progressbar.OptionShowDescriptionAtLineEnd())
	}
	p.bar.Describe(name + ": " + detail)
	_ = p.bar.Set(int(percent)) // The error is ignored, because the bar is only decoration.
}

func (p *Progress) list(differences []*boardlogv1.Difference) {
	for _, difference := range differences {
		p.End()
		p.differing++
		fmt.Fprintln(p.Out, describeDifference(difference))
	}
}

func (p *Progress) conclude(format string, args ...any) {
	p.End()
	p.tenths, p.differing = 0, 0
	fmt.Fprintf(p.Out, format, args...)
}

// End takes the bar off the screen.
func (p *Progress) End() {
	if p.bar != nil {
		_ = p.bar.Clear()
	}
	p.bar = nil
}
