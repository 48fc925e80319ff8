// Package documents defines what the built-in projections store, and the indexes on it. It is
// the one contract between the projectors, which write documents, and the queries that read them.
//
// Fields whose names start with "_" serve queries, and are hidden from outside readers.
// Any change here needs a new version of the projection, unless older and newer builds can both use the collections
// that the other one creates.
package documents

import "time"

// Card is the document of one card. It holds everything needed to display the card. Empty lists are left out.
type Card struct {
	ID        string `bson:"id"`
	Title     string `bson:"title"`
	BoardID   string `bson:"boardId"`
	BoardName string `bson:"boardName"`
	ListID    string `bson:"listId"`
	ListName  string `bson:"listName"`
	Rank      string `bson:"rank"`

	Archived      bool `bson:"archived"`
	ListArchived  bool `bson:"listArchived"`
	BoardArchived bool `bson:"boardArchived"`
	// Hidden is true if the card, its list or its board is archived.
	Hidden bool       `bson:"hidden"`
	Done   bool       `bson:"done"`
	Start  *time.Time `bson:"start,omitempty"`
	Due    *time.Time `bson:"due,omitempty"`
	// StartDay and DueDay are set only for all-day dates.
	StartDay string `bson:"startDay,omitempty"`
	DueDay   string `bson:"dueDay,omitempty"`
	// ShortLink is from the address that the card had in Trello.
	ShortLink string `bson:"shortLink,omitempty"`

	Labels      []Label  `bson:"labels,omitempty"`
	AssigneeIDs []string `bson:"assigneeIds,omitempty"`
	Fields      []Field  `bson:"fields,omitempty"`

	Data []Data `bson:"data,omitempty"`

	Description     string       `bson:"description,omitempty"`
	Checklists      []Checklist  `bson:"checklists,omitempty"`
	Progress        Progress     `bson:"progress"`
	Attachments     []Attachment `bson:"attachments,omitempty"`
	AttachmentCount int          `bson:"attachmentCount"`
	// RecentComments holds the newest comments, newest first.
	RecentComments []Comment `bson:"recentComments,omitempty"`
	CommentCount   int       `bson:"commentCount"`

	CreatedAt time.Time `bson:"createdAt"`
	CreatorID string    `bson:"creatorId"`
	// UpdatedAt and Seq are those of the last change to the card or anything on it.
	UpdatedAt time.Time `bson:"updatedAt"`
	Seq       int64     `bson:"seq"`

	// Status comes from CardStatus, and FieldKeys from FieldKey.
	Status    string   `bson:"_status"`
	FieldKeys []string `bson:"_fieldKeys,omitempty"`
	// Participants holds the assignees of the card and of its unticked items. NextDue is the earliest due date of
	// the card and of those items.
	Participants []string   `bson:"_participants,omitempty"`
	NextDue      *time.Time `bson:"_nextDue,omitempty"`
	// HasData keeps the cards with no application data out of the index on DataKeys.
	HasData  bool      `bson:"_hasData,omitempty"`
	DataKeys []DataKey `bson:"_dataKeys,omitempty"`
	// Text and Terms are a search.Index.
	Text  string  `bson:"_text"`
	Terms []int64 `bson:"_terms,omitempty"`
}

// Label is a label on a card.
type Label struct {
	ID    string `bson:"id"`
	Name  string `bson:"name"`
	Color string `bson:"color"`
}

// Field is a custom field with a card's value. Only the value of the field's type is set.
type Field struct {
	ID      string     `bson:"id"`
	Name    string     `bson:"name"`
	Text    *string    `bson:"text,omitempty"`
	Number  *float64   `bson:"number,omitempty"`
	Date    *time.Time `bson:"date,omitempty"`
	Checked *bool      `bson:"checked,omitempty"`
	Option  *Option    `bson:"option,omitempty"`
}

// Option is the answer chosen for a choice field.
type Option struct {
	ID    string `bson:"id"`
	Name  string `bson:"name"`
	Color string `bson:"color"`
}

// Progress counts checklist items.
type Progress struct {
	Done  int `bson:"done"`
	Total int `bson:"total"`
}

// Checklist is a checklist with its items, in order.
type Checklist struct {
	ID       string   `bson:"id"`
	Name     string   `bson:"name"`
	Progress Progress `bson:"progress"`
	Items    []Item   `bson:"items,omitempty"`
}

// Item is one line of a checklist.
type Item struct {
	ID         string     `bson:"id"`
	Text       string     `bson:"text"`
	Done       bool       `bson:"done"`
	Due        *time.Time `bson:"due,omitempty"`
	DueDay     string     `bson:"dueDay,omitempty"`
	AssigneeID string     `bson:"assigneeId,omitempty"`
}

// Attachment is a link or a file on a card.
type Attachment struct {
	ID        string    `bson:"id"`
	URL       string    `bson:"url"`
	Name      string    `bson:"name"`
	CreatorID string    `bson:"creatorId"`
	CreatedAt time.Time `bson:"createdAt"`
	FileID    string    `bson:"fileId,omitempty"`
	Size      int64     `bson:"size,omitempty"`
	MediaType string    `bson:"mediaType,omitempty"`
	SHA256    string    `bson:"sha256,omitempty"`
}

// Comment is a remark on a card.
type Comment struct {
	ID        string     `bson:"id"`
	Text      string     `bson:"text"`
	AuthorID  string     `bson:"authorId"`
	CreatedAt time.Time  `bson:"createdAt"`
	EditedAt  *time.Time `bson:"editedAt,omitempty"`
}
