package documents

import (
	"iter"
	"time"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

// Board sums up a board.
type Board struct {
	ID          string `bson:"id"`
	Name        string `bson:"name"`
	Description string `bson:"description"`
	TimeZone    string `bson:"timeZone"`
	Archived    bool   `bson:"archived"`
	WorkspaceID string `bson:"workspaceId"`
	// Visibility is the name of a boardlogv1.Visibility.
	Visibility string   `bson:"visibility"`
	Members    []Member `bson:"members,omitempty"`
	// CardCount includes archived cards. VisibleCardCount leaves out those, and the cards of archived lists.
	VisibleCardCount int       `bson:"visibleCardCount"`
	CardCount        int       `bson:"cardCount"`
	LastActivityAt   time.Time `bson:"lastActivityAt"`
	Seq              int64     `bson:"seq"`

	SortName    string `bson:"_sortName"`
	NaturalName string `bson:"_naturalName"`
	// Viewers holds the members' ids, and also the workspace's id if its members may see the board. Queries use it
	// to find the boards that a user might see. Access is then checked against the log.
	Viewers []string `bson:"_viewers,omitempty"`
}

// Workspace sums up a shared workspace.
type Workspace struct {
	ID          string   `bson:"id"`
	Name        string   `bson:"name"`
	Members     []Member `bson:"members,omitempty"`
	MemberCount int      `bson:"memberCount"`

	SortName    string `bson:"_sortName"`
	NaturalName string `bson:"_naturalName"`
	// Viewers holds the members' ids. Queries use it to find the workspaces that a user might see. Access is then
	// checked against the log.
	Viewers []string `bson:"_viewers,omitempty"`
}

// Member is a user and their role on a board or in a workspace.
type Member struct {
	UserID string `bson:"userId"`
	// Role is the name of a boardlogv1.Role.
	Role string `bson:"role"`
}

// Members renders membership records, and lists their users.
func Members(records iter.Seq[*boardlogv1.Record]) (members []Member, userIDs []string) {
	for record := range records {
		userID := api.IDOf(record.GetKey())
		members = append(members, Member{UserID: userID, Role: record.GetMember().GetRole().String()})
		userIDs = append(userIDs, userID)
	}
	return members, userIDs
}
