package statestore

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/boardlog/boardlog/internal/storage/natsconn"
)

// These optional tables say how far the consumers have got. Backup reads them first, in this order, so that
// neither is ahead of what is read after it.
const (
	LeaseTable    = "consumer-lease"
	ProgressTable = "consumer-progress"
)

// Backup calls take with every entry that is not Local. For one that cannot be read, it calls damaged with a sentence instead.
func (s *Store) Backup(ctx context.Context, damaged func(fault string) error, take func(Class, Write) error) error {
	var first []string
	for _, name := range []string{LeaseTable, ProgressTable} {
		first = append(first, string(Optional)+"."+name+".")
	}
	for _, prefix := range first {
		if err := s.survey(ctx, prefix+">", nil, damaged, take); err != nil {
			return err
		}
	}
	return s.survey(ctx, ">", append(first, string(Local)+"."), damaged, take)
}

// Keyed returns a reader of the changes to the entries that Backup covers.
func (s *Store) Keyed() natsconn.Keyed { return s.conn.Keyed(s.stream, s.prefix, string(Local)+".") }

// survey visits the entries that match a filter, except those that begin with one of some prefixes.
func (s *Store) survey(
	ctx context.Context, filter string, except []string, damaged func(fault string) error, take func(Class, Write) error,
) error {
	keys, err := s.keys(ctx, filter)
	if err != nil {
		return err
	}
	for _, key := range keys {
		if slices.ContainsFunc(except, func(prefix string) bool { return strings.HasPrefix(key, prefix) }) {
			continue
		}
		message, err := s.conn.Last(ctx, s.stream, s.prefix+key)
		if natsconn.IsDamaged(err) || message != nil && CheckKey(key) != nil {
			err = damaged(fmt.Sprintf("the state at %q is damaged", key))
		} else if message != nil {
			class, _, _ := strings.Cut(key, ".")
			err = take(Class(class), Write{Key: key, Value: message.Data})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Audit reads every entry, and returns a sentence for each that is damaged. If repair is true, it removes those.
func (s *Store) Audit(ctx context.Context, repair bool) (faults []string, _ error) {
	damaged := func(fault string) error {
		if repair {
			fault += ", and is now removed"
		}
		faults = append(faults, fault)
		return nil
	}
	err := s.survey(ctx, ">", nil, damaged, func(Class, Write) error { return nil })
	if err == nil && repair && len(faults) > 0 {
		err = s.conn.DropDamaged(natsconn.Essential(ctx), s.stream, s.prefix)
	}
	return faults, err
}
