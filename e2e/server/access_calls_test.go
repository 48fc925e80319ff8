package server

var boardCalls = map[string]callRow{
	"BoardService/Submit":     {editor, `{"boardId":"BOARD","commands":[{"createList":{"name":"New"}}]}`},
	"BoardService/CopyBoard":  {viewer, `{"boardId":"BOARD"}`},
	"BoardService/PurgeBoard": {admin, `{"boardId":"SPARE"}`},

	"WorkspaceService/SubmitWorkspace": {admin, `{"workspaceId":"WORKSPACE","commands":[{"renameWorkspace":{"name":"New"}}]}`},
	"WorkspaceService/GetWorkspace":    {viewer, `{"workspaceId":"WORKSPACE"}`},

	"ReplayService/GetBoard":   {viewer, `{"boardId":"BOARD","atSeq":1}`},
	"ReplayService/DiffBoard":  {viewer, `{"boardId":"BOARD"}`},
	"ReplayService/Replay":     {viewer, `{"boardId":"BOARD"}`},
	"ReplayService/Watch":      {viewer, `{"boards":[{"boardId":"BOARD"}],"presence":true}`},
	"ReplayService/GetCursors": {stranger, `{"boardIds":["BOARD"]}`},
	"ReplayService/ReplayLog":  {stranger, `{}`},

	"NotificationService/ListNotifications":          {stranger, `{}`},
	"NotificationService/MarkNotifications":          {stranger, `{"all":true}`},
	"NotificationService/SetWatch":                   {viewer, `{"boardId":"BOARD","cardId":"c"}`},
	"NotificationService/ListWatches":                {stranger, `{}`},
	"NotificationService/GetNotificationSettings":    {stranger, `{}`},
	"NotificationService/UpdateNotificationSettings": {stranger, `{"email":"EMAIL_SETTING_OFF"}`},

	"PresenceService/SetPresence": {viewer, `{"boardId":"BOARD"}`},
	"PresenceService/GetPresence": {viewer, `{"boardId":"BOARD"}`},

	"RecoveryService/BulkUndo":    {editor, `{"boardId":"BOARD","actorId":"USER","since":"2026-01-01T00:00:00Z"}`},
	"RecoveryService/RewindBoard": {admin, `{"boardId":"BOARD","toSeq":1,"dryRun":true}`},
	"RecoveryService/ListTrash":   {viewer, `{"boardId":"BOARD"}`},

	"RuleService/ListRules":    {viewer, `{"boardId":"BOARD"}`},
	"RuleService/BacktestRule": {editor, `{"boardId":"BOARD","rule":{"on":["card"],"then":[{"updateCard":{"done":true}}]}}`},

	"ImportService/ImportTrello": {editor, `{"workspaceId":"WORKSPACE","file":"TRELLO"}`},
	"ImportService/ImportBoard":  {editor, `{"workspaceId":"WORKSPACE","file":"EXPORT"}`},

	"ImportService/ImportBoardStream": {editor, `{"workspaceId":"WORKSPACE","data":"EXPORT"}`},

	"BackupService/Backup":        {operator, `{}`},
	"BackupService/BackupChanges": {operator, `{}`},
	"BackupService/BackupUpload":  {operator, `{"fileId":"UPLOAD"}`},
	"BackupService/ConfirmBackup": {operator, `{"destinationId":"d"}`},

	"UserService/GetCaller":       {stranger, `{}`},
	"UserService/GetUserNames":    {stranger, `{"userIds":["USER"]}`},
	"UserService/FindUser":        {stranger, `{"email":"USER@example.com"}`},
	"UserService/ListUsers":       {auditor, `{}`},
	"UserService/CreateUser":      {operator, `{"name":"new"}`},
	"UserService/UpdateUser":      {operator, `{"userId":"USER","name":"renamed"}`},
	"UserService/EraseUser":       {operator, `{"userId":"ERASABLE"}`},
	"UserService/CreateToken":     {operator, `{"userId":"USER"}`},
	"UserService/ListTokens":      {operator, `{"userId":"USER"}`},
	"UserService/RevokeToken":     {operator, `{"userId":"USER","tokenId":"TOKEN"}`},
	"UserService/CreateTicket":    {stranger, `{"boardId":"BOARD"}`},
	"UserService/CreateLoginLink": {operator, `{"userId":"USER"}`},

	"UserService/MergeUsers":         {operator, `{"fromUserId":"MERGEABLE","intoUserId":"USER"}`},
	"UserService/ListDuplicateUsers": {auditor, `{}`},

	"InvitationService/CreateInvitation": {admin, `{"boardId":"BOARD","email":"guest@example.com"}`},
	"InvitationService/ListInvitations":  {admin, `{"workspaceId":"WORKSPACE"}`},
	"InvitationService/RevokeInvitation": {admin, `{"boardId":"BOARD","email":"guest@example.com"}`},
	"InvitationService/AcceptInvitation": {stranger, `{"code":"INVITATION"}`},
}
