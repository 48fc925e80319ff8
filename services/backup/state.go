package backup

import (
	"cmp"
	"context"

	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/formats/backupfile"
	"github.com/boardlog/boardlog/internal/storage/filestore"
	"github.com/boardlog/boardlog/internal/storage/statestore"
	"github.com/boardlog/boardlog/internal/stored"
)

// writeState copies the state store. An older build refuses a file with a required entry, and passes over the
// optional ones, which look to it like more copies of the start.
func (s Service) writeState(
	ctx context.Context, file *backupfile.Writer, out *streamWriter, start *stored.BackupEntry_Start, acceptLoss bool,
) error {
	damaged := func(fault string) error {
		if acceptLoss {
			return out.reportLoss(fault + "; the backup leaves it out")
		}
		return refusal.New(refusal.Quarantined,
			"%s; run `boardlog verify --repair`, or add --accept-shortened to leave it out", fault)
	}
	return s.State.Backup(ctx, damaged, func(class statestore.Class, copied statestore.Write) error {
		if filestore.OwnsKey(copied.Key) {
			return nil
		}
		value := &stored.BackupValue{Key: copied.Key, Value: copied.Value}
		entry := &stored.BackupEntry{Kind: &stored.BackupEntry_RequiredState{RequiredState: value}}
		if class == statestore.Optional {
			entry = &stored.BackupEntry{Kind: start, OptionalState: value}
		}
		if err := file.Write(entry); err != nil {
			return err
		}
		return out.keepAlive()
	})
}

// stateIn returns the entry of the state store that a backup's entry holds, or nil.
func stateIn(entry *stored.BackupEntry) *stored.BackupValue {
	return cmp.Or(entry.GetRequiredState(), entry.GetOptionalState())
}
