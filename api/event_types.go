package api

// The types of event that this build writes. A reader may meet others, and applies their
// changes in the same way.
const (
	EventBoardCreated     = "board.created"
	EventBoardUpdated     = "board.updated"
	EventBoardArchived    = "board.archived"
	EventBoardRestored    = "board.restored"
	EventBoardTransferred = "board.transferred"
	EventBoardImported    = "board.imported"
	EventBoardCopied      = "board.copied"
	EventBoardPurged      = "board.purged"

	EventWorkspaceCreated = "workspace.created"
	EventWorkspaceRenamed = "workspace.renamed"

	EventMemberAdded       = "member.added"
	EventMemberRoleChanged = "member.role_changed"
	EventMemberRemoved     = "member.removed"

	EventListCreated  = "list.created"
	EventListRenamed  = "list.renamed"
	EventListUpdated  = "list.updated"
	EventListMoved    = "list.moved"
	EventListArchived = "list.archived"
	EventListRestored = "list.restored"
	EventListDeleted  = "list.deleted"

	EventLabelCreated = "label.created"
	EventLabelUpdated = "label.updated"
	EventLabelDeleted = "label.deleted"

	EventFieldCreated = "field.created"
	EventFieldUpdated = "field.updated"
	EventFieldMoved   = "field.moved"
	EventFieldDeleted = "field.deleted"

	EventCardCreated           = "card.created"
	EventCardCopied            = "card.copied"
	EventCardUpdated           = "card.updated"
	EventCardMoved             = "card.moved"
	EventCardCompleted         = "card.completed"
	EventCardReopened          = "card.reopened"
	EventCardArchived          = "card.archived"
	EventCardRestored          = "card.restored"
	EventCardDeleted           = "card.deleted"
	EventCardMovedOut          = "card.moved_out"
	EventCardMovedIn           = "card.moved_in"
	EventCardLabelAdded        = "card.label_added"
	EventCardLabelRemoved      = "card.label_removed"
	EventCardAssigneeAdded     = "card.assignee_added"
	EventCardAssigneeRemoved   = "card.assignee_removed"
	EventCardDescriptionEdited = "card.description_edited"
	EventCardFieldSet          = "card.field_set"

	EventCommentAdded   = "comment.added"
	EventCommentEdited  = "comment.edited"
	EventCommentDeleted = "comment.deleted"

	EventAttachmentAdded   = "attachment.added"
	EventAttachmentUpdated = "attachment.updated"
	EventAttachmentDeleted = "attachment.deleted"

	EventChecklistAdded   = "checklist.added"
	EventChecklistRenamed = "checklist.renamed"
	EventChecklistMoved   = "checklist.moved"
	EventChecklistDeleted = "checklist.deleted"

	EventItemAdded     = "item.added"
	EventItemUpdated   = "item.updated"
	EventItemChecked   = "item.checked"
	EventItemUnchecked = "item.unchecked"
	EventItemMoved     = "item.moved"
	EventItemDeleted   = "item.deleted"

	EventRanksRespread  = "ranks.respread"
	EventRecordRedacted = "record.redacted"
)
