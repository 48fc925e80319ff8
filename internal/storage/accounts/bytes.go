package accounts

import "context"

// Bytes returns the size of one copy of the accounts and their index.
func (s *Store) Bytes(ctx context.Context) (uint64, error) {
	users, err := s.users.bucket.Bytes(ctx)
	if err != nil {
		return 0, err
	}
	index, err := s.index.Bytes(ctx)
	if err != nil {
		return 0, err
	}
	return users + index, nil
}
