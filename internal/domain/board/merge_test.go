package board

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

// mergeWhole returns the merged text, or only the clashes if there are any.
func mergeWhole(base, current, proposed string) (string, []*boardlogv1.Conflict) {
	merged, clashes := merge(base, current, proposed)
	if len(clashes) > 0 {
		return "", clashes
	}
	return merged.text(proposedSide), nil
}

func TestMerge(t *testing.T) {
	const clash = "(a clash)"
	for _, c := range []struct{ name, base, one, other, want string }{
		{"different sentences", "Ship Monday. Tell sales.", "Ship Friday. Tell sales.", "Ship Monday. Tell all.", "Ship Friday. Tell all."},
		{"Chinese", "周一发布。通知销售。", "周五发布。通知销售。", "周一发布。通知客服。", "周五发布。通知客服。"},
		{"Chinese, edits that meet", "周一发布。通知销售。", "周一发布！通知销售。", "周一发布。告知销售。", "周一发布！告知销售。"},
		{"Thai, which has no full stop", "วันจันทร์ แจ้งฝ่ายขาย", "วันศุกร์ แจ้งฝ่ายขาย", "วันจันทร์ แจ้งทุกคน", "วันศุกร์ แจ้งทุกคน"},
		{"different words", "ship the red car", "sell the red car", "ship the red bus", "sell the red bus"},
		{"append and edit", "One. Two.", "One. Two. Three.", "One. Deux.", "One. Deux. Three."},
		{"insert before an edit", "One. Two.", "One. Half. Two.", "One. Deux.", "One. Half. Deux."},
		{"prepend and append", "Body.", "Top.\nBody.", "Body.\nEnd.", "Top.\nBody.\nEnd."},
		{"delete beside an edit", "The dog ran. The cat sat. The end.", "The dog ran. The end.", "The dog ran. The cat sat. An end.", "The dog ran. An end."},
		{"both delete", "A. B. C. D.", "A. C. D.", "A. D.", "A. D."},
		{"neighbouring deletions at the end", "A a. B b. C c.", "A a. C c.", "A a. B b.", "A a. "},
		{"a line added after an edited one", "- milk", "- oat", "- milk\n- eggs", "- oat\n- eggs"},
		{"the same word added, and one more edit", "a b c d", "a x b c d", "a x b c y", "a x b c y"},
		{"the same edit, and one more", "A. B. C.", "X. B. C.", "X. B. Y.", "X. B. Y."},
		{"an editor that writes CRLF", "a b\nc d\n", "a b\r\nc d\r\n", "x b\nc d\n", "x b\r\nc d\r\n"},
		{"emoji", "👩‍💻 codes. 🚀 flies.", "👩‍🔬 codes. 🚀 flies.", "👩‍💻 codes. 🛸 flies.", "👩‍🔬 codes. 🛸 flies."},
		{"the last sentence deleted", "On Monday. Bring the plan. Pay 100.", "On Monday. Bring the plan.", "On Monday. Bring the slides. Pay 100.", "On Monday. Bring the slides."},
		{"the last bullet deleted", "- milk\n- eggs\n- tea", "- milk\n- eggs", "- milk\n- ham\n- tea", "- milk\n- ham"},
		{"the last paragraph deleted", "One a.\n\nTwo b.\n", "One a.\n", "One x.\n\nTwo b.\n", "One x.\n"},
		{"the last words deleted", "Bring the plan, please.", "Bring the plan.", "Bring the slides, please.", "Bring the slides."},
		{"the end deleted, and one more edit", "Bring the plan. Pay 100.", "Take the plan.", "Bring the slides. Pay 100.", "Take the slides."},
		{"a bullet added before the deleted last", "- a\n- c", "- a", "- a\n- b\n- c", "- a\n- b"},
		{"a word added to the deleted last sentence", "A. B b.", "A.", "A. Very B b.", clash},
		{"a word added to a deleted sentence", "A. B b. C.", "A. C.", "A. Very B b. C.", clash},
		{"the same word", "Ship Monday.", "Ship Friday.", "Ship Sunday.", clash},
		{"parts of one word", "lock", "unlock", "locked", clash},
		{"parts of one number", "Pay 10 now", "Pay 12 now", "Pay 10.5 now", clash},
		{"parts of one amount", "Pay 1,000 now", "Pay 2,000 now", "Pay 1,500 now", clash},
		{"parts of one time", "At 10:30.", "At 11:30.", "At 10:45.", clash},
		{"parts of one link", "See https://a.org/x", "See https://b.org/x", "See https://a.org/y", clash},
		{"a date and a time", "On 2026-01-31, 10:30.", "On 2026-02-01, 10:30.", "On 2026-01-31, 10:45.", "On 2026-02-01, 10:45."},
		{"parts of one Chinese phrase", "三点开会", "三时开会", "三点半开会", clash},
		{"edit of a deleted sentence", "A. B b. C.", "A. C.", "A. B x. C.", clash},
		{"edit of a cleared text", "Some text", "", "Some more text", clash},
		{"both add at one spot", "List:\n", "List:\nx\n", "List:\ny\n", clash},
		{"both start from nothing", "", "Mine", "Theirs", clash},
	} {
		for _, sides := range [][2]string{{c.one, c.other}, {c.other, c.one}} {
			got, clashes := mergeWhole(c.base, sides[0], sides[1])
			if len(clashes) > 0 {
				got = clash
			}
			if got != c.want {
				t.Errorf("%s: got %q %v, want %q", c.name, got, clashes, c.want)
			}
		}
	}
}

func TestAClashListsOnlyTheClashingSentences(t *testing.T) {
	_, clashes := mergeWhole("Keep. Ship Monday. Keep too. Pay 5.", "Kept. Ship Friday. Keep too. Pay 6.", "Keep. Ship Monday. Keep too. Pay 7.")
	if len(clashes) != 1 || clashes[0].GetBase() != "Pay 5." || clashes[0].GetCurrent() != "Pay 6." || clashes[0].GetProposed() != "Pay 7." {
		t.Errorf("got %v", clashes)
	}
}

func TestAClashLeavesOnlyItsWordsInDispute(t *testing.T) {
	merged, _ := merge(
		"We meet on Tuesday. Bring the plan. The budget is 200 euros.",
		"We meet on Friday. Bring the plan. The budget is 999 euros.",
		"We meet on Sunday. Bring the slides. The budget is 200 euros.")
	const rest = ". Bring the slides. The budget is 999 euros."
	want := &boardlogv1.PartialMerge{
		Current: "We meet on Friday" + rest, Proposed: "We meet on Sunday" + rest,
		Parts: []*boardlogv1.MergePart{{Text: "We meet on "}, {Disputed: true, Current: "Friday", Proposed: "Sunday"}, {Text: rest}},
	}
	if got := merged.partial(); !proto.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}

func TestASentenceAddedOrDeletedAfterAClashIsStillMerged(t *testing.T) {
	for _, c := range []struct{ base, one, other, otherMerged string }{
		{"Bring the plan. Pay 100.", "Bring the map.", "Bring the slides. Pay 100.", "Bring the slides."},
		{"Bring the plan. Pay 100. Bye.", "Bring the map. Bye.", "Bring the slides. Pay 100. Bye.", "Bring the slides. Bye."},
		{"Bring the plan. Bye.", "Bring the map. Be early. Bye.", "Bring the slides. Bye.", "Bring the slides. Be early. Bye."},
		{"- eggs\n- tea", "- ham", "- spam\n- tea", "- spam"},
		{"- eggs", "- ham\n- tea", "- spam", "- spam\n- tea"},
		{"Go. Pay 100.", "Run.", "Walk. Pay 200.", "Walk. Pay 200."},
	} {
		forth, _ := merge(c.base, c.one, c.other)
		back, _ := merge(c.base, c.other, c.one)
		got := [4]string{forth.text(currentSide), back.text(proposedSide), forth.text(proposedSide), back.text(currentSide)}
		if got != [4]string{c.one, c.one, c.otherMerged, c.otherMerged} {
			t.Errorf("from %q, got %q", c.base, got)
		}
	}
}

func TestTextAfterTheLastListedClashIsStillMerged(t *testing.T) {
	text := func(word, end string) string {
		var lines strings.Builder
		for i := range 2 * maxClashes {
			fmt.Fprintf(&lines, "Say %s.\nKeep %d.\n", word, i)
		}
		return lines.String() + end
	}
	merged, clashes := merge(text("a", "End."), text("b", "Fin."), text("c", "End."))
	if got := merged.partial(); len(clashes) != maxClashes || got.GetCurrent() != text("b", "Fin.") || got.GetProposed() != text("c", "Fin.") {
		t.Errorf("got %d clashes and %v", len(clashes), got)
	}
}

// Each sentence is rewritten or deleted by at most one side, so the right merge is known.
func TestEditsToDifferentSentencesBothHold(t *testing.T) {
	for seed := range uint64(600) {
		random := rand.New(rand.NewPCG(seed, 0))
		format := []string{"The %s number %d. ", "第%s句是%d。", "- %s %d\n"}[seed%3]
		var base, want string
		var sides [2]string
		for i := range 1 + random.IntN(12) {
			original := fmt.Sprintf(format, "old", i)
			edited := []string{original, "", fmt.Sprintf(format, "new", i)}[random.IntN(3)]
			editor := random.IntN(2)
			base, want, sides[editor], sides[1-editor] = base+original, want+edited, sides[editor]+edited, sides[1-editor]+original
		}
		if got, clashes := mergeWhole(base, sides[0], sides[1]); got != want || len(clashes) > 0 {
			t.Fatalf("merge(%q, %q, %q) = %q %v, want %q", base, sides[0], sides[1], got, clashes, want)
		}
		// People rarely type a space or a line break after the last sentence.
		base, one, other := strings.TrimSpace(base), strings.TrimSpace(sides[0]), strings.TrimSpace(sides[1])
		if got, clashes := mergeWhole(base, one, other); strings.TrimSpace(got) != strings.TrimSpace(want) || len(clashes) > 0 {
			t.Fatalf("merge(%q, %q, %q) = %q %v, want %q", base, one, other, got, clashes, want)
		}
	}
}

// Every word is unique, so a merge must hold exactly those that were added or that nobody deleted.
func TestAMergeNeverDropsOrDoublesWhatOneSideChanged(t *testing.T) {
	merged := 0
	for seed := range uint64(2_000) {
		random := rand.New(rand.NewPCG(seed, 0))
		made, want := 0, map[string]int{}
		word := func() string {
			made++
			want[fmt.Sprint("w", made)] = 1
			return fmt.Sprint("w", made) + []string{" ", " ", " ", ". ", "\n", "。"}[random.IntN(6)]
		}
		wordsIn := func(text string) []string {
			return strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(" .\n。", r) })
		}
		base := make([]string, random.IntN(30))
		for i := range base {
			base[i] = word()
		}
		var sides [2]string
		for i := range sides {
			for _, kept := range base {
				if random.IntN(12) == 0 {
					sides[i] += word()
				}
				if random.IntN(12) == 0 {
					delete(want, wordsIn(kept)[0])
				} else {
					sides[i] += kept
				}
			}
		}
		text, clashes := mergeWhole(strings.Join(base, ""), sides[0], sides[1])
		if len(clashes) > 0 {
			continue
		}
		merged++
		got := map[string]int{}
		for _, word := range wordsIn(text) {
			got[word]++
		}
		if !maps.Equal(got, want) {
			t.Fatalf("merge(%q, %q, %q) = %q", strings.Join(base, ""), sides[0], sides[1], text)
		}
	}
	if merged < 1_000 {
		t.Errorf("only %d of 2,000 merged", merged)
	}
}

func TestLongTextsMergeAtBothEndsAndInTheMiddle(t *testing.T) {
	var text strings.Builder
	for i := 0; text.Len() < 60_000; i++ {
		fmt.Fprintf(&text, "Line %d. ", i)
	}
	base := text.String()
	one := "Start. " + base + "End."
	edit := strings.NewReplacer("Line 7. ", "Seven. ", "Line 2500. ", "", "Line 5000. ", "Late. ")
	if got, clashes := mergeWhole(base, one, edit.Replace(base)); got != edit.Replace(one) {
		t.Errorf("got %d bytes and %d clashes", len(got), len(clashes))
	}
}

func FuzzMerge(f *testing.F) {
	f.Add("One. Two.", "One. Two. Three.", "Uno. Two.")
	f.Add("周一发布。通知销售。", "周五发布。", "通知销售。")
	f.Fuzz(func(t *testing.T, base, one, other string) {
		for _, split := range []func(string) pieces{sentences, words} {
			edits := append([]edit{{side: proposedSide}}, editsOf(split(base), split(one), currentSide)...)
			if got := edited(base, edits, currentSide); got != one {
				t.Fatalf("the edits from %q to %q give %q", base, one, got)
			}
		}
		forth, clashes := mergeWhole(base, one, other)
		back, clashesBack := mergeWhole(base, other, one)
		if forth != back || len(clashes) != len(clashesBack) {
			t.Fatalf("the order matters: %q %v, and %q %v", forth, clashes, back, clashesBack)
		}
	})
}

// BenchmarkMerge merges texts of the greatest length, from the easiest to the hardest.
func BenchmarkMerge(b *testing.B) {
	random := rand.New(rand.NewPCG(1, 0))
	noise := func(anchorEvery int) string {
		var text strings.Builder
		for i := 0; text.Len() < 65_000; i++ {
			if i%anchorEvery == 0 {
				fmt.Fprintf(&text, "Anchor %d\n", i)
			}
			text.WriteString(string(rune('a'+random.IntN(26))) + "\n")
		}
		return text.String()
	}
	base := noise(10)
	for _, c := range []struct{ name, base, one, other string }{
		{"two edits", base, "x" + base, base + "y"},
		{"nothing shared", noise(1 << 20), noise(1 << 20), noise(1 << 20)},
		{"only anchors shared", noise(250), noise(250), noise(250)},
	} {
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				merge(c.base, c.one, c.other)
			}
		})
	}
}
