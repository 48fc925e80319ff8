package backup

import (
	"cmp"
	"context"

	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/statestore"
	"github.com/boardlog/boardlog/internal/stored"
)

// writeState calls write with each entry of the state store.
func (s Service) writeState(ctx context.Context, out *streamWriter, acceptLoss bool, write func(key string, value []byte) error) error {
	damaged := func(fault string) error {
		if acceptLoss {
			return out.reportLoss(fault + "; the backup leaves it out")
		}
		return refusal.New(refusal.Quarantined,
			"%s; run `boardlog verify --repair`, or add --accept-shortened to leave it out", fault)
	}
	return s.State.Backup(ctx, damaged, func(_ statestore.Class, copied statestore.Write) error {
		if err := write(copied.Key, copied.Value); err != nil {
			return err
		}
		return out.keepAlive()
	})
}

// stateIn returns the entry of the state store that a backup's entry holds, or nil.
func stateIn(entry *stored.BackupEntry) *stored.BackupValue {
	return cmp.Or(entry.GetRequiredState(), entry.GetOptionalState())
}
