package auth

import "context"

// IsErased reports whether a user has been erased.
func (d *Directory) IsErased(ctx context.Context, userID string) (bool, error) {
	found, err := d.current(ctx, userID)
	return found.GetUser().GetErased(), err
}
