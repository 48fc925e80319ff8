package runner

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/boardlog/boardlog/api"
	"github.com/boardlog/boardlog/projections"
	"github.com/boardlog/boardlog/projections/store"
)

// checkpoint is all that the runners of one version of a projection share. It is one document,
// so one compare-and-set both checks the lease and moves a position or switches generations.
// This is a stored format: fields that a newer build adds are kept in Unknown.
type checkpoint struct {
	Lease lease `bson:"lease"`
	// Live is the generation that queries read, and Building the one that will replace it.
	Live     *generation `bson:"live,omitempty"`
	Building *generation `bson:"building,omitempty"`
	// Previous is the generation that was live before. It stands still, but for erasure.
	Previous *previous `bson:"previous,omitempty"`
	// Job and Redo are what operators have asked of the holder of the lease.
	Job     *job   `bson:"job,omitempty"`
	Redo    []redo `bson:"redo,omitempty"`
	Unknown bson.M `bson:",inline"`
}

// previous is a generation that is kept for a revert.
type previous struct {
	Generation *generation `bson:"generation"`
	Until      time.Time   `bson:"until"`
	Unknown    bson.M      `bson:",inline"`
}

// job asks for a rebuild or a revert, and lasts until that ends.
type job struct {
	ID       string `bson:"id"`
	Revert   bool   `bson:"revert,omitempty"`
	NoSwitch bool   `bson:"noSwitch,omitempty"`
	// EventsPerSecond is zero for no limit.
	EventsPerSecond uint32 `bson:"eventsPerSecond,omitempty"`
	// Keep is how long the generation that it replaces stays.
	Keep time.Duration `bson:"keep"`
	// ReadyAt is when a generation that is not to be switched to first caught up.
	ReadyAt   time.Time `bson:"readyAt,omitempty"`
	Cancelled bool      `bson:"cancelled,omitempty"`
	Unknown   bson.M    `bson:",inline"`
}

// redo asks for one board's documents to be made again.
type redo struct {
	ID      string `bson:"id"`
	Owner   string `bson:"owner"`
	Unknown bson.M `bson:",inline"`
}

// lease says who may write. It has no expiry time, so no two clocks need agree: another runner
// takes it once it has seen Beat stand still for long enough.
type lease struct {
	Holder string `bson:"holder"`
	// Term rises each time that the lease is taken.
	Term int64 `bson:"term"`
	Beat int64 `bson:"beat"`
}

// generation is one collection, and how far it has got.
type generation struct {
	ID         string `bson:"id"`
	Collection string `bson:"collection"`
	LogID      string `bson:"logId"`
	// Position is the last commit whose documents are all stored. It moves after the data.
	Position position `bson:"position"`
	// Horizon is the newest commit that any document may reflect. It moves before the data.
	Horizon position `bson:"horizon"`
	Events  int64    `bson:"events"`
	// BackfillUntil is where the log ended when the generation was started, and zero once it is live.
	BackfillUntil uint64 `bson:"backfillUntil"`
	// Sweep is set while the generation is filled from states, and Position stands still.
	Sweep *sweep `bson:"sweep,omitempty"`
	// Hidden lists the fields that the view leaves out.
	Hidden []string `bson:"hidden,omitempty"`
	// MayHaveParked is set before the first board is parked, and saves looking until then.
	MayHaveParked bool `bson:"mayHaveParked,omitempty"`
	// Unreconciled is set until what the generation has read has been compared with the stream's
	// counts and the noted heads. HasGaps says that it has passed over stream sequences meanwhile.
	Unreconciled bool `bson:"unreconciled,omitempty"`
	HasGaps      bool `bson:"hasGaps,omitempty"`
	// Erased lists the owners whose documents were removed while the generation stood still.
	Erased  []string `bson:"erased,omitempty"`
	Unknown bson.M   `bson:",inline"`
}

// position is an api.Cursor as it is stored.
type position struct {
	Seq uint64 `bson:"seq"`
	Tag string `bson:"tag"`
}

func (p position) cursor() api.Cursor { return api.Cursor(p) }

func (p position) orLater(other position) position {
	if other.Seq > p.Seq {
		return other
	}
	return p
}

// kept returns the previous generation, or nil.
func (c *checkpoint) kept() *generation {
	if c.Previous == nil {
		return nil
	}
	return c.Previous.Generation
}

// job returns the job or, if there is none, the settings of a rebuild that starts by itself.
func (c *checkpoint) job() job { return *cmp.Or(c.Job, &job{}) }

// generations returns those that there are, the live one first.
func (c *checkpoint) generations() []*generation {
	var all []*generation
	for _, generation := range []*generation{c.Live, c.Building, c.kept()} {
		if generation != nil {
			all = append(all, generation)
		}
	}
	return all
}

// checkpointID names a version's checkpoint. With a dot and a generation's id, it names a collection.
func checkpointID(spec projections.Spec) string {
	return fmt.Sprintf("%s.v%d", spec.Name, spec.Version)
}

// newGenerationID sorts by time, and is never used twice even if the database is dropped.
func newGenerationID() string {
	now := strings.Replace(time.Now().UTC().Format("20060102150405.000"), ".", "", 1)
	return "g" + now + strings.ToLower(rand.Text()[:6])
}

// decode reads a checkpoint. One that is missing or damaged is empty, which leads to a rebuild.
func decode(stored store.Checkpoint) *checkpoint {
	var decoded checkpoint
	if stored.State == nil || bson.Unmarshal(stored.State, &decoded) != nil {
		return &checkpoint{}
	}
	return &decoded
}

// glimpse is a checkpoint that must not be changed, and a time at which it was current.
type glimpse struct {
	*checkpoint
	at time.Time
}

func (p *projection) load(ctx context.Context) (*checkpoint, error) {
	askedAt := time.Now()
	stored, err := p.Store.Checkpoint(ctx, p.id)
	current := decode(stored)
	if err == nil {
		p.seen.Store(&glimpse{current, askedAt})
	}
	return current, err
}

// ask changes the checkpoint from outside the lease, and tells the holder if it is in this process.
// A caller who hangs up at once must not leave the outcome unknown, so it outlives the request.
func (p *projection) ask(change func(*checkpoint) error) error {
	ctx := context.Background()
	stored, err := p.Store.Checkpoint(ctx, p.id)
	var refused error
	if err == nil {
		_, err = p.update(ctx, stored, func(c *checkpoint) error {
			refused = change(c)
			return refused
		})
	}
	if refused != nil {
		return refused
	}
	p.nudge.fire()
	return unavailable(ctx, err)
}

// watch calls look with the checkpoint, at each change and at least every progressInterval,
// until it says that it is done or fails.
func (p *projection) watch(ctx context.Context, look func(*checkpoint) (done bool, err error)) error {
	for {
		changed := p.changed.next()
		current, err := p.load(ctx)
		if err != nil {
			return unavailable(ctx, err)
		}
		if done, err := look(current); done || err != nil {
			return err
		}
		if err := pause(ctx, progressInterval, changed.Done()); err != nil {
			return err
		}
	}
}

// update changes the checkpoint by compare-and-set, starting from a copy that may be out of date.
// It calls change again after each conflict, and gives up if change fails.
func (p *projection) update(ctx context.Context, from store.Checkpoint, change func(*checkpoint) error) (store.Checkpoint, error) {
	const attempts = 20
	for range attempts {
		changed := decode(from)
		if err := change(changed); err != nil {
			return from, err
		}
		state, err := bson.Marshal(changed)
		if err != nil {
			return from, err
		}
		stored, err := p.Store.Swap(ctx, from, state)
		if err == nil {
			p.seen.Store(&glimpse{decode(stored), time.Now()})
			p.changed.fire()
			return stored, nil
		}
		if errors.Is(err, store.ErrConflict) {
			stored, err = p.Store.Checkpoint(ctx, p.id)
		}
		if err != nil {
			return from, err
		}
		from = stored
	}
	return from, store.ErrConflict
}
