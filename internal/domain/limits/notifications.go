package limits

import "github.com/boardlog/boardlog/internal/domain/refusal"

// The limits on what one user watches.
var (
	WatchedBoards = Limit{"boards on which a user watches something", 1_000, refusal.Full}
	WatchedCards  = Limit{"watches of a user on one board", 1_000, refusal.Full}
)
