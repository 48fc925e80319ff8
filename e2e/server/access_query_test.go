package server

var queryCalls = map[string]callRow{
	"QueryService/GetCard":                 {viewer, `{"boardId":"BOARD","cardId":"c","minPosition":"POSITION"}`},
	"QueryService/SearchCards":             {viewer, `{"boardId":"BOARD","minPosition":"POSITION"}`},
	"QueryService/ListBoards":              {stranger, `{"minPosition":"POSITION"}`},
	"QueryService/ListWorkspaces":          {stranger, `{"minPosition":"POSITION"}`},
	"QueryService/ListComments":            {viewer, `{"boardId":"BOARD","cardId":"c","minPosition":"POSITION"}`},
	"QueryService/ListDepartedAssignees":   {viewer, `{"boardId":"BOARD"}`},
	"QueryService/ListActivity":            {viewer, `{"boardId":"BOARD","minPosition":"POSITION"}`},
	"QueryService/ListDescriptionVersions": {viewer, `{"boardId":"BOARD","cardId":"c","minPosition":"POSITION"}`},
	"QueryService/CountEvents":             {viewer, `{"boardId":"BOARD","minPosition":"POSITION"}`},
	"QueryService/GetFlow":                 {viewer, `{"boardId":"BOARD","minPosition":"POSITION"}`},
}
