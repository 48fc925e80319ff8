package trello

import (
	"cmp"
	"maps"
	"slices"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/formats/importfile"
)

// Person is someone whom an export names, as a member or as the author of an action.
type Person struct {
	ID, Username, Name string
	// Role is the nearest to what they could do in Trello. It is unspecified if they were not a member.
	Role boardlogv1.Role
}

// People returns everyone in an export who has a user name, in the order of those. text must come from
// importfile.Trello.Open.
func People(text []byte) ([]Person, error) {
	file, err := parse(text)
	if err != nil {
		return nil, err
	}
	known, roles := file.people(), file.roles()
	var people []Person
	for _, person := range known {
		if person.ID != "" && person.Username != "" {
			person.Role = roles[person.ID]
			people = append(people, person)
		}
	}
	slices.SortFunc(people, func(a, b Person) int { return cmp.Or(cmp.Compare(a.Username, b.Username), cmp.Compare(a.ID, b.ID)) })
	return people, nil
}

// people returns everyone that the file describes, by Trello id, with their newest names and no role.
func (e *export) people() map[string]Person {
	people := map[string]Person{}
	learn := func(trelloID string, person *member) {
		if person != nil {
			trelloID = cmp.Or(person.ID, trelloID)
			known := people[trelloID]
			people[trelloID] = Person{
				ID: trelloID, Username: cmp.Or(known.Username, importfile.PersonName(person.Username)),
				Name: cmp.Or(known.Name, importfile.PersonName(person.FullName, person.Username)),
			}
		}
	}
	for _, person := range e.Members {
		learn("", &person)
	}
	for _, action := range e.Actions {
		learn(action.IDMemberCreator, action.MemberCreator)
		learn(action.Data.IDMember, action.Member)
	}
	return people
}

// roles returns each member's role, by Trello id. A member of a type that this build doesn't know gets the lowest role.
func (e *export) roles() map[string]boardlogv1.Role {
	roles := map[string]boardlogv1.Role{}
	if len(e.Memberships) == 0 {
		for _, person := range e.Members {
			roles[person.ID] = boardlogv1.Role_ROLE_EDITOR
		}
	}
	for _, membership := range e.Memberships {
		switch {
		case membership.Deactivated:
		case membership.MemberType == "admin":
			roles[membership.IDMember] = boardlogv1.Role_ROLE_ADMIN
		case membership.MemberType == "normal":
			roles[membership.IDMember] = boardlogv1.Role_ROLE_EDITOR
		case slices.Contains([]scalar{"observers", "org", "public"}, e.Prefs["comments"]):
			roles[membership.IDMember] = boardlogv1.Role_ROLE_COMMENTER
		default:
			roles[membership.IDMember] = boardlogv1.Role_ROLE_VIEWER
		}
	}
	return roles
}

// standIns returns the names of the imported users that the plan mentions, by user id. It also notes them, and the
// members who get no user.
func (c *conversion) standIns() map[string]string {
	people := map[string]string{}
	for trelloID, userID := range c.userIDs {
		if c.target.Mapped(trelloID) == "" && !c.target.IsReal(userID) {
			people[userID] = c.names[trelloID]
		}
	}
	for _, name := range slices.Sorted(maps.Values(people)) {
		c.notes.Add(noteMembers, 1, name)
	}
	seen := map[string]bool{}
	for _, person := range c.file.Members {
		if c.target.Mapped(person.ID) == "" && c.userIDs[person.ID] == "" && !seen[person.ID] {
			seen[person.ID] = true
			c.notes.Add(noteIdleMembers, 1, c.names[person.ID])
		}
	}
	return people
}

// members returns the records of the importer, who is always an admin, and of the people that the target gives a role.
func (c *conversion) members() []*boardlogv1.Record {
	records := []*boardlogv1.Record{c.target.Admin()}
	if c.target.People == nil {
		return records
	}
	for _, userID := range slices.Sorted(maps.Keys(c.target.People.Roles)) {
		if userID != c.target.CallerID {
			member := &boardlogv1.Member{Role: c.target.People.Roles[userID]}
			records = append(records, &boardlogv1.Record{Key: api.MemberKey(userID), Value: &boardlogv1.Record_Member{Member: member}})
		}
	}
	return records
}
