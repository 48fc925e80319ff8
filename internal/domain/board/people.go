package board

import (
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

// replaceUserBytes is the size of events at which ReplaceUser stops, well below the limit for a request.
const replaceUserBytes = 1 << 20

// Is reports whether a user id is the caller's own, or that of a user who was merged into the caller.
func (c Caller) Is(userID string) bool { return userID == c.ID || slices.Contains(c.Aliases, userID) }

// Involves reports whether ReplaceUser would change anything for a user. It reads every card.
func Involves(state *State, userID string) bool {
	return state.Get(api.MemberKey(userID)) != nil || state.Board().GetWorkspaceId() == userID ||
		slices.Contains(state.Assignees(), userID) || len(state.rulesBy(userID)) > 0
}

func (s *State) rulesBy(userID string) (rules []*boardlogv1.Record) {
	for entry := range s.Rules() {
		if entry.Record.GetRule().GetAuthorId() == userID {
			rules = append(rules, entry.Record)
		}
	}
	return rules
}

// ReplaceUser returns the events that give one user's membership, personal board, rules and assignments to another,
// on a board or in a workspace. The second user keeps their own role if it is higher. It does not check the caller's
// role. It stops at a size that fits one request, so call it again until it returns no events.
func ReplaceUser(state *State, request Request, fromID, intoID string) (Outcome, error) {
	tx := newTransaction(request.Target, state, &request)
	if err := tx.replaceMember(fromID, intoID); err != nil {
		return Outcome{}, err
	}
	if state.Board().GetWorkspaceId() == fromID {
		record := proto.CloneOf(state.Get(api.BoardKey))
		record.GetBoard().WorkspaceId = intoID
		if err := tx.put(api.EventBoardTransferred, record); err != nil {
			return Outcome{}, err
		}
	}
	for _, prefix := range []string{api.RuleKey(""), api.CardKey("")} {
		for record := range state.WithPrefix(prefix) {
			if tx.eventBytes >= replaceUserBytes {
				return tx.outcome(), nil
			}
			if err := tx.replaceIn(record, fromID, intoID); err != nil {
				return Outcome{}, err
			}
		}
	}
	return tx.outcome(), nil
}

func (tx *transaction) replaceMember(fromID, intoID string) error {
	role := tx.state.Get(api.MemberKey(fromID)).GetMember().GetRole()
	if held := tx.state.Get(api.MemberKey(intoID)); role > held.GetMember().GetRole() {
		record := rekeyed(tx.state.Get(api.MemberKey(fromID)), api.MemberKey(fromID), api.MemberKey(intoID))
		if err := tx.put(choose(held == nil, api.EventMemberAdded, api.EventMemberRoleChanged), record); err != nil {
			return err
		}
	}
	return tx.emit(api.EventMemberRemoved, "", tx.state.removing(api.MemberKey(fromID)))
}

// replaceIn replaces a rule's author, or an assignee of a checklist item or a card.
func (tx *transaction) replaceIn(record *boardlogv1.Record, fromID, intoID string) error {
	if record.GetRule().GetAuthorId() == fromID {
		record = proto.CloneOf(record)
		record.GetRule().AuthorId = intoID
		return tx.putRule(api.EventRuleUpdated, record)
	}
	if record.GetItem().GetAssigneeId() == fromID {
		record = proto.CloneOf(record)
		record.GetItem().AssigneeId = intoID
		return tx.put(api.EventItemUpdated, record)
	}
	if !slices.Contains(record.GetCard().GetAssigneeIds(), fromID) {
		return nil
	}
	without := withoutAssignees(record, func(userID string) bool { return userID == fromID })
	if err := tx.put(api.EventCardAssigneeRemoved, without); err != nil {
		return err
	}
	record = proto.CloneOf(without)
	record.GetCard().AssigneeIds = withID(record.GetCard().GetAssigneeIds(), intoID)
	return tx.put(api.EventCardAssigneeAdded, record)
}

// withoutAssignees returns a card or a checklist item without the assignees that drop selects. It returns the same
// record if there are none.
func withoutAssignees(record *boardlogv1.Record, drop func(userID string) bool) *boardlogv1.Record {
	if slices.ContainsFunc(record.GetCard().GetAssigneeIds(), drop) {
		record = proto.CloneOf(record)
		record.GetCard().AssigneeIds = slices.DeleteFunc(record.GetCard().GetAssigneeIds(), drop)
	}
	if userID := record.GetItem().GetAssigneeId(); userID != "" && drop(userID) {
		record = proto.CloneOf(record)
		record.GetItem().AssigneeId = ""
	}
	return record
}

// RaiseRole returns the events that give a user a role on a board or in a workspace, unless they have that role or a
// higher one there. The caller must be an admin.
func RaiseRole(state *State, request Request, userID string, role boardlogv1.Role) (Outcome, error) {
	role = max(role, state.Get(api.MemberKey(userID)).GetMember().GetRole())
	set := &boardlogv1.SetMember{UserId: userID, Role: role}
	if state.Board() == nil {
		return DecideWorkspace(state, request, []*boardlogv1.WorkspaceCommand{{Kind: &boardlogv1.WorkspaceCommand_SetMember{SetMember: set}}})
	}
	decision, err := Decide(state, request, []*boardlogv1.Command{{Kind: &boardlogv1.Command_SetMember{SetMember: set}}})
	return decision.Outcome, err
}

// Assignees returns everyone who has a card or a checklist item, in order. It reads every card.
func (s *State) Assignees() []string {
	found := map[string]bool{}
	for record := range s.WithPrefix(api.CardKey("")) {
		found[record.GetItem().GetAssigneeId()] = true
		for _, userID := range record.GetCard().GetAssigneeIds() {
			found[userID] = true
		}
	}
	delete(found, "")
	return slices.Sorted(maps.Keys(found))
}

// Admins returns the members who are admins.
func (s *State) Admins() []string {
	var admins []string
	for record := range s.WithPrefix(api.MemberKey("")) {
		if record.GetMember().GetRole() == admin {
			admins = append(admins, api.IDOf(record.GetKey()))
		}
	}
	return admins
}

// FormerAdmins returns the users that events remove or demote from the admin role.
func FormerAdmins(events []*boardlogv1.Event) []string {
	var former []string
	for _, event := range events {
		for _, change := range event.GetChanges() {
			if change.GetBefore().GetMember().GetRole() == admin && change.GetAfter().GetMember().GetRole() != admin {
				former = append(former, api.IDOf(change.GetKey()))
			}
		}
	}
	return former
}
