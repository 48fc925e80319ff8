package board

import (
	"cmp"
	"errors"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/appdata"
	"github.com/boardlog/boardlog/internal/domain/refusal"
)

func (tx *transaction) setNamespace(command *boardlogv1.SetNamespace) error {
	if err := appdata.CheckName("namespace", command.GetNamespace()); err != nil {
		return err
	}
	if schema := command.GetSchema(); schema != nil {
		if err := appdata.Check(schema); err != nil {
			return err
		}
		if err := tx.schemaWork.CheckSchema(schema); err != nil {
			return err
		}
	}
	key := api.NamespaceKey(command.GetNamespace())
	current := tx.state.Get(key)
	empty := &boardlogv1.Record{Key: key, Value: &boardlogv1.Record_Namespace{Namespace: new(boardlogv1.Namespace)}}
	record := proto.CloneOf(cmp.Or(current, empty))
	declared := record.GetNamespace()
	declared.Schema, declared.Role = command.GetSchema(), cmp.Or(command.GetRole(), editor)
	declared.AuthorOnly, declared.OnePerUser = command.GetAuthorOnly(), command.GetOnePerUser()
	return tx.put(choose(current == nil, api.EventNamespaceCreated, api.EventNamespaceUpdated), record)
}

func (tx *transaction) deleteNamespace(command *boardlogv1.DeleteNamespace) error {
	if err := appdata.CheckName("namespace", command.GetNamespace()); err != nil {
		return err
	}
	return tx.remove(api.EventNamespaceDeleted, api.NamespaceKey(command.GetNamespace()))
}

// checkNamespace refuses content that no declaration may hold, also in an import.
func checkNamespace(declared *boardlogv1.Namespace) error {
	switch {
	case declared.GetRole() < commenter || declared.GetRole() > admin:
		return invalid("a namespace's role must be one of %s, %s and %s; viewers never write", commenter, editor, admin)
	case declared.GetOnePerUser() && !declared.GetAuthorOnly():
		return invalid("onePerUser needs authorOnly, or one user could take over another's record")
	case declared.GetSchema() == nil:
		return nil
	}
	return appdata.CheckSchema(declared.GetSchema())
}

// namespaceOf returns the declaration that applies to the data at key, or nil.
func (s *State) namespaceOf(key string) *boardlogv1.Namespace {
	return s.Get(api.NamespaceKey(api.NamespaceOf(key))).GetNamespace()
}

// requireDataRole refuses a role that is too low to write the data at key.
func (tx *transaction) requireDataRole(key string, role boardlogv1.Role) error {
	if need := cmp.Or(tx.state.namespaceOf(key).GetRole(), editor); role < need {
		return refusal.New(refusal.Forbidden, "writing to namespace %q of board %q needs %s, and you have %s",
			api.NamespaceOf(key), tx.id, need, role)
	}
	return nil
}

// permitDataChange refuses a change to another user's record, if only its author may change it.
func (tx *transaction) permitDataChange(key string, current *boardlogv1.Record) error {
	if current != nil && tx.state.namespaceOf(key).GetAuthorOnly() && !tx.caller().Is(current.GetData().GetAuthorId()) {
		return refusal.New(refusal.Forbidden, "only its author may change %s", describe(key))
	}
	return nil
}

// reservedFor returns the user whom a data key is reserved for, or "". Where only its author may change a record, a key
// in the form of a user id belongs to that user, so nobody can take the place of another's vote.
func (s *State) reservedFor(key string) string {
	if name := api.IDOf(key); s.namespaceOf(key).GetAuthorOnly() && strings.HasPrefix(name, UserIDPrefix) && api.ValidID(name) {
		return name
	}
	return ""
}

// dataAuthor returns the author of a value that the caller writes at key. Under a key that is reserved for an id that
// was merged into the caller, it is that id, so that the key and the author always agree.
func (tx *transaction) dataAuthor(key string) string {
	if userID := tx.state.reservedFor(key); userID != "" && tx.caller().Is(userID) {
		return userID
	}
	return tx.caller().ID
}

// checkReservedKey refuses a record that is new on this board, if its key is reserved for someone other than its author.
func (s *State) checkReservedKey(record *boardlogv1.Record) error {
	key := record.GetKey()
	if userID := s.reservedFor(key); userID != "" && s.Get(key) == nil && userID != record.GetData().GetAuthorId() {
		return refusal.New(refusal.Forbidden, "in namespace %q, the key %q is reserved for that user", api.NamespaceOf(key), userID)
	}
	return nil
}

func (tx *transaction) requireDataAuthorOrAdmin(record *boardlogv1.Record, role boardlogv1.Role) error {
	if record == nil || role >= admin || !tx.state.namespaceOf(record.GetKey()).GetAuthorOnly() ||
		tx.caller().Is(record.GetData().GetAuthorId()) {
		return nil
	}
	return refusal.New(refusal.Forbidden, "only its author or an admin may delete %s, or undo a change to it", describe(record.GetKey()))
}

// checkData refuses a record that is about to be stored, if its namespace does not allow its key or its value, or
// allows no second record by its author.
func (tx *transaction) checkData(record *boardlogv1.Record) error {
	if err := tx.state.checkReservedKey(record); err != nil {
		return err
	}
	key := record.GetKey()
	declared := tx.state.namespaceOf(key)
	if declared.GetOnePerUser() && tx.state.Get(key) == nil {
		author := Caller{ID: record.GetData().GetAuthorId()}
		if tx.caller().Is(author.ID) {
			author = tx.caller()
		}
		for other := range tx.state.WithPrefix(api.DataKey(api.CardIDOf(key), api.NamespaceOf(key), "")) {
			if author.Is(other.GetData().GetAuthorId()) {
				return errSecondRecord(other)
			}
		}
	}
	return tx.schemaWork.Validate(api.NamespaceOf(key), declared.GetSchema(), record.GetData().GetValue())
}

func errSecondRecord(first *boardlogv1.Record) error {
	return refusal.New(refusal.IDTaken, "namespace %q allows one record for each user, and this user already has %s",
		api.NamespaceOf(first.GetKey()), describe(first.GetKey())).WithCurrent(first)
}

// leavesOutOfCopy reports whether a record is data that a card's copy does not get. Like a comment, a record that only
// its author may change is that person's word. Nor can a copy write where its maker could not.
func (tx *transaction) leavesOutOfCopy(record *boardlogv1.Record) bool {
	key := record.GetKey()
	return record.GetData() != nil && (tx.state.namespaceOf(key).GetAuthorOnly() || tx.requireDataRole(key, tx.role()) != nil)
}

// admitData refuses a card from another board, if this board's namespaces do not allow its data. Otherwise a move would
// be a way around them.
func (tx *transaction) admitData(from *State, cardID string) error {
	byAuthor := map[[2]string]*boardlogv1.Record{}
	for record := range from.WithPrefix(api.DataPrefix(cardID)) {
		key := record.GetKey()
		declared := tx.state.namespaceOf(key)
		if record.GetData() == nil || declared == nil {
			continue
		}
		who := [2]string{api.NamespaceOf(key), record.GetData().GetAuthorId()}
		err := tx.requireDataRole(key, tx.role())
		if err == nil {
			err = tx.state.checkReservedKey(record)
		}
		if first := byAuthor[who]; err == nil && first != nil && declared.GetOnePerUser() {
			err = errSecondRecord(first)
		}
		if err == nil {
			err = tx.schemaWork.Validate(api.NamespaceOf(key), declared.GetSchema(), record.GetData().GetValue())
		}
		if refused, ok := errors.AsType[*refusal.Error](err); ok {
			refused.Message = describe(key) + " cannot move with its card: " + refused.Message
		}
		if err != nil {
			return err
		}
		byAuthor[who] = record
	}
	return nil
}

// permitDataInverse checks that the caller may write the data that an undo changes. An admin may undo anyone's change.
func (u *undoing) permitDataInverse(change *boardlogv1.Change) error {
	if err := u.requireDataRole(change.GetKey(), u.held); err != nil {
		return err
	}
	for _, record := range []*boardlogv1.Record{change.GetBefore(), change.GetAfter(), u.state.Get(change.GetKey())} {
		if err := u.requireDataAuthorOrAdmin(record, u.held); err != nil {
			return err
		}
	}
	return u.requireOpen()
}

// checkRestoredData refuses an undo that brings back data which its namespace no longer allows. The board may always
// return to its previous state, and a deleted card to what it was.
func (u *undoing) checkRestoredData(changes []*boardlogv1.Change, withCard bool) error {
	if u.rewinding || withCard {
		return nil
	}
	for _, change := range changes {
		if change.GetAfter().GetData() == nil {
			continue
		}
		if err := u.checkData(change.GetAfter()); err != nil {
			return err
		}
	}
	return nil
}
