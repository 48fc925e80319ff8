package auditlog

// The actions. They are stored, so none may be renamed. docs/reference/audit.md lists their fields and details.
const (
	SignedIn         = "user.signed_in"
	UserCreated      = "user.created"
	UserUpdated      = "user.updated"
	UserRoleChanged  = "user.role_changed"
	UserDisabled     = "user.disabled"
	UserEnabled      = "user.enabled"
	UserErased       = "user.erased"
	UserMerged       = "user.merged"
	UserLinked       = "user.linked"
	UserMapped       = "user.mapped"
	TokenCreated     = "token.created"
	TokenRevoked     = "token.revoked"
	LoginLinkCreated = "login_link.created"

	InvitationCreated  = "invitation.created"
	InvitationRevoked  = "invitation.revoked"
	InvitationAccepted = "invitation.accepted"

	// Changes to members and workspaces are recorded under the type of their event, such as "member.added".

	BoardBulkUndone   = "board.bulk_undone"
	BoardRewound      = "board.rewound"
	BoardPurged       = "board.purged"
	WorkspaceExported = "workspace.exported"
	WorkspaceDeleted  = "workspace.deleted"

	BackupStarted    = "backup.started"
	RebuildStarted   = "rebuild.started"
	RebuildCancelled = "rebuild.cancelled"
	RebuildReverted  = "rebuild.reverted"
	LossAccepted     = "audit.loss_accepted"
)
