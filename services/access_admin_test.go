package services_test

var adminCalls = map[string]callRow{
	"AdminService/ListProjections": {auditor, `{}`},
	"AdminService/Rebuild":         {operator, `{"projection":"workspaces"}`},
}
