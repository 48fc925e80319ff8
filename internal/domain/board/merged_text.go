package board

import (
	"slices"
	"strings"
	"unicode/utf8"

	"google.golang.org/protobuf/proto"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

// maxPartialMergeBytes keeps a refusal below the size that clients read by default.
const maxPartialMergeBytes = 512 << 10

// mergedText is the result of a merge, in order.
type mergedText []mergedPart

// mergedPart is a stretch of text as each side has it. The two differ only where the sides clash.
type mergedPart [2]string

func (p mergedPart) disputed() bool { return p[currentSide] != p[proposedSide] }

func agreed(text string) mergedText { return mergedText{{text, text}} }

// dispute returns a clash. The spaces and punctuation that both sides have around it are not in dispute.
func dispute(_, current, proposed string) mergedText {
	start := sharedLead(current, proposed)
	lead, current, proposed := current[:start], current[start:], proposed[start:]
	whole := current
	for current != "" {
		last, size := utf8.DecodeLastRuneInString(current)
		if !isSeparator(last) || !strings.HasSuffix(proposed, string(last)) {
			break
		}
		current, proposed = current[:len(current)-size], proposed[:len(proposed)-size]
	}
	return slices.Concat(agreed(lead), mergedText{{currentSide: current, proposedSide: proposed}}, agreed(whole[len(current):]))
}

// disputeEnding is dispute for the end of a passage. One edit there can both change the last word of a sentence, and add
// or delete the sentences after it. If the other side has left those alone, only the first sentence is in dispute.
func disputeEnding(base, current, proposed string) mergedText {
	baseFirst, baseRest := cutSentence(base)
	currentFirst, currentRest := cutSentence(current)
	proposedFirst, proposedRest := cutSentence(proposed)
	if baseFirst == "" || currentFirst == "" || proposedFirst == "" || currentFirst == proposedFirst ||
		currentRest != baseRest && proposedRest != baseRest {
		return dispute(base, current, proposed)
	}
	rest := choose(currentRest == baseRest, proposedRest, currentRest)
	return append(dispute(baseFirst, currentFirst, proposedFirst), agreed(rest)...)
}

// cutSentence splits a text after its first sentence. first is empty if there is none.
func cutSentence(text string) (first, rest string) {
	split := sentences(text)
	if len(split.parts) == 0 {
		return "", text
	}
	end := split.starts[0] + len(split.parts[0])
	return text[:end], text[end:]
}

func (m mergedText) disputed() bool { return slices.ContainsFunc(m, mergedPart.disputed) }

// text returns the whole text, with every clash decided for one side.
func (m mergedText) text(winner side) string {
	var text strings.Builder
	for _, part := range m {
		text.WriteString(part[winner])
	}
	return text.String()
}

// partial returns what a client needs to settle the clashes.
func (m mergedText) partial() *boardlogv1.PartialMerge {
	partial := &boardlogv1.PartialMerge{Current: m.text(currentSide), Proposed: m.text(proposedSide)}
	for len(m) > 0 {
		next := slices.IndexFunc(m, mergedPart.disputed)
		if next < 0 {
			next = len(m)
		}
		if text := m[:next].text(currentSide); text != "" {
			partial.Parts = append(partial.Parts, &boardlogv1.MergePart{Text: text})
		}
		if next == len(m) {
			break
		}
		clash := &boardlogv1.MergePart{Disputed: true, Current: m[next][currentSide], Proposed: m[next][proposedSide]}
		partial.Parts, m = append(partial.Parts, clash), m[next+1:]
	}
	if proto.Size(partial) > maxPartialMergeBytes {
		partial.Parts = nil
	}
	return partial
}
