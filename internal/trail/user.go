package trail

// User returns the caller's id, or "" for work that no user asked for.
func (t *Trail) User() (userID string) {
	t.change(func() { userID = t.user })
	return userID
}
