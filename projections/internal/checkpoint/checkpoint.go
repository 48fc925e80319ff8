// Package checkpoint defines the one document that all runners of a projection share: its lease,
// its generations, and the requests of operators. The document changes only by compare-and-swap.
//
// This is a stored format, which older and newer builds read and write too. Fields that this build
// does not know are kept in Unknown, and written back unchanged.
package checkpoint

import (
	"crypto/rand"
	"fmt"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/boardlog/boardlog/api"
	"github.com/boardlog/boardlog/internal/storage/lease"
	"github.com/boardlog/boardlog/projections"
)

// Checkpoint is the state of one version of a projection.
type Checkpoint struct {
	Lease Lease `bson:"lease"`
	// Live is the generation that queries read, and Building the one that will replace it.
	Live     *Generation `bson:"live,omitempty"`
	Building *Generation `bson:"building,omitempty"`
	// Previous is the generation that was live before. Only redactions and purges still change it.
	Previous *Previous `bson:"previous,omitempty"`
	// Job and Redo are the work that operators have asked the lease holder to do.
	Job     *RebuildJob `bson:"job,omitempty"`
	Redo    []Redo      `bson:"redo,omitempty"`
	Unknown bson.M      `bson:",inline"`
}

// Lease is a lease.State as it is stored.
type Lease struct {
	Holder string `bson:"holder"`
	Term   int64  `bson:"term"`
	Beat   int64  `bson:"beat"`
}

// Previous is a generation that is kept for a revert.
type Previous struct {
	Generation *Generation `bson:"generation"`
	Until      time.Time   `bson:"until"`
	Unknown    bson.M      `bson:",inline"`
}

// RebuildJob asks for a rebuild or a revert. It stays in the checkpoint until that ends.
type RebuildJob struct {
	ID       string `bson:"id"`
	Revert   bool   `bson:"revert,omitempty"`
	NoSwitch bool   `bson:"noSwitch,omitempty"`
	// EventsPerSecond is zero for no limit.
	EventsPerSecond uint32 `bson:"eventsPerSecond,omitempty"`
	// Keep is how long the replaced generation is kept.
	Keep time.Duration `bson:"keep"`
	// ReadyAt is set only with NoSwitch. It is when the new generation first caught up with the log.
	ReadyAt   time.Time `bson:"readyAt,omitempty"`
	Cancelled bool      `bson:"cancelled,omitempty"`
	Unknown   bson.M    `bson:",inline"`
}

// Redo asks for one board's documents to be made again.
type Redo struct {
	ID    string `bson:"id"`
	Owner string `bson:"owner"`
	// Indexed allows the board's commits to be read from the board index.
	Indexed bool   `bson:"indexed,omitempty"`
	Unknown bson.M `bson:",inline"`
}

// Generation is one collection of documents, and how far through the log it is.
type Generation struct {
	ID         string `bson:"id"`
	Collection string `bson:"collection"`
	LogID      string `bson:"logId"`
	// Position is the last commit whose documents are all stored. It is saved after the documents.
	Position Position `bson:"position"`
	// Horizon is the newest commit that any document may reflect. It is saved before the documents.
	Horizon Position `bson:"horizon"`
	Events  int64    `bson:"events"`
	// BackfillUntil is where the log ended when the generation was started, and zero once it is live.
	BackfillUntil uint64 `bson:"backfillUntil"`
	// Sweep is set while the generation is filled from the boards' states. Position does not move meanwhile.
	Sweep *Sweep `bson:"sweep,omitempty"`
	// Backlog is set while the generation catches up board by board. Position does not move meanwhile.
	Backlog *Backlog `bson:"backlog,omitempty"`
	// Ahead is set while some boards are deferred. They hold back Position, but not the other boards.
	Ahead *Ahead `bson:"ahead,omitempty"`
	// Term is the last lease term whose holder kept Backlog and Ahead true.
	Term int64 `bson:"term,omitempty"`
	// Hidden lists the fields that the view leaves out.
	Hidden []string `bson:"hidden,omitempty"`
	// MayHaveParked is set before the first board is parked. Until then, nobody needs to look for parked boards.
	MayHaveParked bool `bson:"mayHaveParked,omitempty"`
	// Unreconciled is set until the runner has checked that the generation missed no commit.
	Unreconciled bool `bson:"unreconciled,omitempty"`
	// HasGaps is set if the generation has met missing stream sequences since the last such check.
	HasGaps bool `bson:"hasGaps,omitempty"`
	// Erased lists the owners whose documents were removed while this was the previous generation.
	Erased  []string `bson:"erased,omitempty"`
	Unknown bson.M   `bson:",inline"`
}

// Sweep is the progress of a generation that is filled from the boards' states, in the order of their keys.
type Sweep struct {
	// Until is where the log ended when the sweep began.
	Until Position `bson:"until"`
	// Through is the last board or workspace whose documents are stored.
	Through string `bson:"through"`
	// Commits is the share of boards that are done, scaled to the log's length. It only shows progress.
	Commits uint64 `bson:"commits"`
	Unknown bson.M `bson:",inline"`
}

// Position is an api.Cursor as it is stored.
type Position struct {
	Seq uint64 `bson:"seq"`
	Tag string `bson:"tag"`
}

// ID names the checkpoint of one version of a projection.
func ID(spec projections.Spec) string { return fmt.Sprintf("%s.v%d", spec.Name, spec.Version) }

// NewGenerationID returns an id that sorts by time. It is never used twice, even if the database is dropped.
func NewGenerationID() string {
	now := strings.Replace(time.Now().UTC().Format("20060102150405.000"), ".", "", 1)
	return "g" + now + strings.ToLower(rand.Text()[:6])
}

// LeaseState implements lease.Record.
func (c *Checkpoint) LeaseState() lease.State { return lease.State(c.Lease) }

// SetLeaseState implements lease.Record. A new term inherits Ahead and Backlog only if the last one kept them true.
func (c *Checkpoint) SetLeaseState(state lease.State) {
	for _, g := range c.Generations() {
		if g.Term != c.Lease.Term {
			g.Ahead, g.Backlog = nil, nil
		}
		g.Term = state.Term
	}
	c.Lease = Lease(state)
}

// Kept returns the previous generation, or nil.
func (c *Checkpoint) Kept() *Generation {
	if c.Previous == nil {
		return nil
	}
	return c.Previous.Generation
}

// JobOrZero returns the job. Without one it returns the zero job, whose settings are those of an automatic rebuild.
func (c *Checkpoint) JobOrZero() RebuildJob {
	if c.Job == nil {
		return RebuildJob{}
	}
	return *c.Job
}

// Generations returns the generations that exist, the live one first.
func (c *Checkpoint) Generations() []*Generation {
	var all []*Generation
	for _, generation := range []*Generation{c.Live, c.Building, c.Kept()} {
		if generation != nil {
			all = append(all, generation)
		}
	}
	return all
}

// IsThrottled reports whether the job's rate limit applies. It ends once the generation has caught up.
func (j RebuildJob) IsThrottled() bool { return j.EventsPerSecond > 0 && j.ReadyAt.IsZero() }

// Is reports whether two values describe the same request from an operator.
func (r Redo) Is(other Redo) bool { return r.ID == other.ID }

// Cursor returns the position as the API has it.
func (p Position) Cursor() api.Cursor { return api.Cursor(p) }

// Max returns the later of two positions.
func (p Position) Max(other Position) Position {
	if other.Seq > p.Seq {
		return other
	}
	return p
}
