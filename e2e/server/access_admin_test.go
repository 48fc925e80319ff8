package server

var adminCalls = map[string]callRow{
	"AdminService/ListProjections": {auditor, `{}`},
	"AdminService/Rebuild":         {operator, `{"projection":"workspaces","boardId":"BOARD"}`},
	"AdminService/CancelRebuild":   {operator, `{}`},
	"AdminService/Revert":          {operator, `{}`},
	"AdminService/RetryParked":     {operator, `{}`},
	"AdminService/Verify":          {operator, `{"boardId":"BOARD"}`},
	"AdminService/GetUsage":        {operator, `{}`},
}
