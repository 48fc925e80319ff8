package importer

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/ids"
	"github.com/boardlog/boardlog/internal/domain/limits"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/formats/importfile"
	"github.com/boardlog/boardlog/internal/formats/trello"
	"github.com/boardlog/boardlog/internal/server/access"
	"github.com/boardlog/boardlog/internal/storage/auditlog"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/services/auth"
	"github.com/boardlog/boardlog/services/users"
)

// A file can put any words in anyone's name. So an import names a real user only if the caller could act as that user
// anyway: the caller is that user, an operator with an unlimited token, or an admin of that user's tenant.

const (
	noteNotInFile = "User names in the map are not in this file."
	noteAdded     = "Addresses in the map had no account, and got one. Those people can now sign in, or be given a login link."
	noteJoined    = "People in the map joined the workspace as viewers, since only its members can use its boards."
)

// cast decides which user each of a file's people becomes, for one import.
type cast struct {
	service Service
	caller  *boardlogv1.User
	target  importfile.Target
	// real holds the ids of the real users that the import names.
	real map[string]bool
	// added holds the users to add for addresses that nobody has, and byAddress every address that was looked up.
	added     []*boardlogv1.User
	byAddress map[string]*boardlogv1.User
	// joining holds the ids of the users to add to the board's workspace.
	joining []string
	// digest is the part of the map that applies to the file. Another map makes another import.
	digest []string
	notes  importfile.Notes
	// dryRun is true if neither the board nor its people are to be stored.
	dryRun bool
	// err is the first error in target.People.Redirect, which cannot return one.
	err error
}

func (s Service) newCast(ctx context.Context, target importfile.Target) *cast {
	c := &cast{
		service: s, caller: auth.UserOf(ctx), target: target, real: map[string]bool{}, byAddress: map[string]*boardlogv1.User{},
	}
	c.target.People = &importfile.People{Users: map[string]string{}, Roles: map[string]boardlogv1.Role{}, Real: c.real}
	c.target.People.Redirect = func(standInID string) string {
		if c.err == nil {
			standInID, c.err = c.redirect(ctx, standInID)
		}
		return standInID
	}
	return c
}

// redirect returns the id to use in place of an imported user's. If that user has become a real one, a caller who may
// name them gets their id, and any other caller a new imported user.
func (c *cast) redirect(ctx context.Context, standInID string) (string, error) {
	for range limits.UserAliases.Max {
		account, err := c.service.Users.ResolveCurrent(ctx, standInID)
		user := account.GetUser()
		switch {
		case err != nil || user == nil || user.GetErased():
			return standInID, err
		case users.IsStandIn(user) && account.Unclaimed() && user.GetId() == standInID:
			return standInID, nil
		case auth.IsUnlimitedOperator(ctx) || user.GetId() == c.caller.GetId():
			c.real[user.GetId()] = true
			return user.GetId(), nil
		}
		standInID = board.UserIDPrefix + ids.Derived("imported again", standInID)
	}
	return standInID, limits.UserAliases.Passed()
}

// applyMap finds the users that a request's map names for the people in a Trello export.
func (c *cast) applyMap(ctx context.Context, request *boardlogv1.ImportTrelloRequest, text []byte) error {
	if len(request.GetPeople()) == 0 {
		return nil
	}
	addresses, err := addressesOf(request.GetPeople())
	if err != nil {
		return err
	}
	people, err := trello.People(text)
	if err != nil {
		return err
	}
	inFile := map[string]bool{}
	for _, person := range people {
		username := strings.ToLower(person.Username)
		inFile[username] = true
		if addresses[username] == "" {
			continue
		}
		user, err := c.userWith(ctx, addresses[username], person)
		if err != nil {
			return err
		}
		userID := user.GetId()
		c.target.People.Users[person.ID], c.real[userID] = userID, true
		if !request.GetWithoutRoles() && !user.GetErased() && person.Role > c.target.People.Roles[userID] {
			c.target.People.Roles[userID] = person.Role
		}
		c.digest = append(c.digest, username, strings.ToLower(addresses[username]), strconv.FormatBool(request.GetWithoutRoles()))
	}
	for _, entry := range request.GetPeople() {
		if !inFile[strings.ToLower(entry.GetUsername())] {
			c.notes.Add(noteNotInFile, 1, entry.GetUsername())
		}
	}
	return c.planJoins(ctx)
}

// addressesOf returns a map's addresses by user name, in lower case.
func addressesOf(people []*boardlogv1.TrelloPerson) (map[string]string, error) {
	addresses := map[string]string{}
	for _, person := range people {
		username := strings.ToLower(person.GetUsername())
		if earlier := addresses[username]; earlier != "" && !users.SameAddress(earlier, person.GetEmail()) {
			return nil, refusal.New(refusal.Invalid, "the map gives %q two addresses; keep one of them", person.GetUsername())
		}
		addresses[username] = person.GetEmail()
	}
	return addresses, nil
}

// userWith returns the user who has an address, or plans to add one.
func (c *cast) userWith(ctx context.Context, email string, person trello.Person) (*boardlogv1.User, error) {
	if known := c.byAddress[strings.ToLower(email)]; known != nil {
		return known, nil
	}
	user, managedBy, err := c.holderOf(ctx, email)
	if err == nil && user == nil {
		// The id is derived, so that importing the file again does not bring back someone who has been erased.
		userID := board.UserIDPrefix + ids.Derived("mapped user", c.caller.GetId(), managedBy, person.ID, strings.ToLower(email))
		var earlier users.Account
		earlier, err = c.service.Users.ResolveCurrent(ctx, userID)
		user = earlier.GetUser()
		if managedBy != "" && user != nil && !user.GetErased() && user.GetWorkspaceId() != managedBy {
			return nil, refusal.New(refusal.Forbidden, "the account made for %q has been merged; give the person's present address", email)
		}
		if user == nil {
			user = &boardlogv1.User{Id: userID, Name: person.Name, Email: email, WorkspaceId: managedBy}
			c.added = append(c.added, user)
			c.notes.Add(noteAdded, 1, email)
		}
	}
	c.byAddress[strings.ToLower(email)] = user
	return user, err
}

// holderOf returns the user with an address, among those that the caller may name. If there is none, it returns the
// workspace that would manage a new user. Its refusals say nothing about who has an account.
func (c *cast) holderOf(ctx context.Context, email string) (_ *boardlogv1.User, managedBy string, _ error) {
	if users.SameAddress(email, c.caller.GetEmail()) {
		return c.caller, "", nil
	}
	tenant, err := c.service.tenantOf(ctx, c.caller, c.target.WorkspaceID)
	switch {
	case err != nil:
		return nil, "", err
	case auth.IsOperator(c.caller):
		if err := auth.RequireUnlimited(ctx, "give imported history to another user"); err != nil {
			return nil, "", err
		}
	case tenant != nil:
		managedBy = c.target.WorkspaceID
	default:
		return nil, "", refusal.New(refusal.Forbidden, "only an operator may give imported history to another user, such as %q; "+
			"keep only your own address in the map, or ask an operator to import or to merge", email)
	}
	holders, err := c.service.Users.Holders(ctx, email, "")
	if err != nil {
		return nil, "", err
	}
	if managedBy != "" {
		holders = slices.DeleteFunc(holders, func(holder users.Account) bool { return !isMember(tenant, holder.GetUser().GetId()) })
	}
	if tenant != nil && len(holders) == 0 {
		holders, err = c.service.Users.Holders(ctx, email, c.target.WorkspaceID)
	}
	switch len(holders) {
	case 0:
		return nil, managedBy, err
	case 1:
		return holders[0].GetUser(), managedBy, nil
	}
	return nil, "", refusal.New(refusal.Conflict, "several users have the address %q; an operator can merge them", email)
}

// complete adds the cast's counts and notes to the result of reading a file.
func (c *cast) complete(result *importfile.Checked) {
	result.People = slices.DeleteFunc(result.People, func(user *boardlogv1.User) bool { return c.real[user.GetId()] })
	result.Counts.People, result.Counts.MappedPeople = uint32(len(result.People)), uint32(len(c.real))
	result.Notes = append(result.Notes, c.notes...)
}

// tenantOf returns the state of the workspace that an import goes to, if that is a tenant and the caller may manage
// its people. Otherwise it returns nil.
func (s Service) tenantOf(ctx context.Context, user *boardlogv1.User, workspaceID string) (*board.State, error) {
	if !access.Isolated(ctx) {
		return nil, nil
	}
	caller, err := access.Caller(ctx, s.Boards.Current, user, workspaceID)
	if err != nil || caller.RoleInWorkspace(workspaceID) < boardlogv1.Role_ROLE_ADMIN {
		return nil, err
	}
	return caller.Workspaces[workspaceID], nil
}

func isMember(workspace *board.State, userID string) bool {
	return workspace.Get(api.MemberKey(userID)) != nil
}

// planJoins finds the users who must join the board's workspace. Only a tenant's members have a role on its boards.
func (c *cast) planJoins(ctx context.Context) error {
	if !access.Isolated(ctx) {
		return nil
	}
	tenant, err := c.service.tenantOf(ctx, c.caller, c.target.WorkspaceID)
	if err != nil {
		return err
	}
	for _, email := range slices.Sorted(maps.Keys(c.byAddress)) {
		user := c.byAddress[email]
		isNewAndManaged := user.GetWorkspaceId() != "" && slices.Contains(c.added, user)
		switch hasRole := c.target.People.Roles[user.GetId()] != boardlogv1.Role_ROLE_UNSPECIFIED; {
		case user.GetId() == c.caller.GetId() || !hasRole && !isNewAndManaged:
		case tenant == nil:
			return refusal.New(refusal.Invalid,
				"on this server, a personal board cannot be shared; import it into a workspace, or without roles")
		case !isMember(tenant, user.GetId()):
			c.joining = append(c.joining, user.GetId())
			c.notes.Add(noteJoined, 1, email)
		}
	}
	return nil
}

// enlist stores the users that an import names, and records whom it gives history to. It runs before the board is
// stored, so that a board never appears without their names. If the import then fails, a retry reuses them.
func (c *cast) enlist(ctx context.Context, boardID string, standIns []*boardlogv1.User) error {
	s, workspaceID := c.service, c.target.WorkspaceID
	if err := s.Users.AddImported(ctx, slices.Concat(standIns, c.added)); refusal.ReasonOf(err) == refusal.IDTaken {
		return refusal.New(refusal.Conflict, "an address in the map got an account during the import; run it again")
	} else if err != nil {
		return err
	}
	for _, userID := range slices.Sorted(maps.Keys(c.real)) {
		entry := &boardlogv1.AuditEntry{Action: auditlog.UserMapped, UserId: userID, BoardId: boardID, WorkspaceId: workspaceID}
		if role := c.target.People.Roles[userID]; role != boardlogv1.Role_ROLE_UNSPECIFIED {
			entry.Details = map[string]string{"role": role.String()}
		}
		if err := auth.Record(ctx, s.Audit, entry); err != nil {
			return err
		}
	}
	for _, userID := range c.joining {
		if err := s.Writer.RaiseRole(ctx, eventlog.Workspace(workspaceID), c.caller, userID, boardlogv1.Role_ROLE_VIEWER); err != nil {
			return err
		}
	}
	return nil
}
