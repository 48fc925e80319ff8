package documents

// The names of the projections.
const (
	Cards      = "cards"
	Boards     = "boards"
	Workspaces = "workspaces"
	Activities = "activity"
	Stats      = "stats"
)

// Every index starts with the fields that a query compares for equality, and ends with the fields that it sorts by.
// So reading a page of results costs the same however large the collection is. An index leaves out the documents that
// lack a field marked with "?".
var (
	CardsByStatus   = []string{"boardId", "_status", "createdAt", "_id"}
	CardsByList     = []string{"boardId", "listId", "_status", "createdAt", "_id"}
	CardsByLabel    = []string{"boardId", "labels.id?", "createdAt", "_id"}
	CardsByAssignee = []string{"boardId", "assigneeIds?", "createdAt", "_id"}
	CardsByField    = []string{"boardId", "_fieldKeys?", "createdAt", "_id"}
	CardsByTerm     = []string{"boardId", "_terms", "createdAt", "_id"}
	CardsByDue      = []string{"boardId", "due?", "_id"}
	// CardsByShortLink finds a card by the address that it had in Trello.
	CardsByShortLink = []string{"boardId", "shortLink?", "createdAt", "_id"}
	// CardsByData finds cards by their application data.
	CardsByData = []string{"boardId", "_hasData?", "_dataKeys.k", "createdAt", "_id"}
	// CardsOfUser and CardsOfUserByDue serve "my cards" across boards.
	CardsOfUser      = []string{"assigneeIds?", "createdAt", "_id"}
	CardsOfUserByDue = []string{"assigneeIds?", "due?", "_id"}
	// CardsOfParticipant and CardsOfParticipantByDue do the same for "my cards and checklist items".
	CardsOfParticipant      = []string{"_participants?", "createdAt", "_id"}
	CardsOfParticipantByDue = []string{"_participants?", "_nextDue?", "_id"}

	// ByName and ByViewer are on both boards and workspaces.
	ByName            = []string{"_sortName", "_id"}
	ByViewer          = []string{"_viewers", "_sortName", "_id"}
	BoardsByWorkspace = []string{"workspaceId", "_sortName", "_id"}
	// The same three, for the natural order of names.
	ByNaturalName              = []string{"_naturalName", "_id"}
	ByViewerNaturally          = []string{"_viewers", "_naturalName", "_id"}
	BoardsByWorkspaceNaturally = []string{"workspaceId", "_naturalName", "_id"}

	ActivityByBoard       = []string{"boardId", "seq"}
	ActivityByCard        = []string{"boardId", "cardId", "seq"}
	ActivityByActor       = []string{"boardId", "actorId", "seq"}
	ActivityByDescription = []string{"boardId", "_describes?", "seq"}
	// ActivityOfUser sorts by time. Within one board that is also the order of seq, since a board's time never goes
	// backward.
	ActivityOfUser = []string{"actorId", "time", "boardId", "seq"}
	// ActivityByTime serves a workspace, by merging the ranges of its boards and of its own events.
	ActivityByTime = []string{"_owner", "time", "boardId", "seq"}

	// StatsByBoard ends with the last day that a page of counters covers. So a report skips the pages before its
	// date range without reading them.
	StatsByBoard = []string{"boardId", "_id", "to"}
)
