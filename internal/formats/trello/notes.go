package trello

// The causes for which an import leaves something out or changes it.
const (
	noteDuplicate       = "Entries with the id of an earlier one were left out."
	noteCut             = "Texts over the limit were cut."
	noteUnnamed         = `Blank names became "` + untitled + `".`
	noteBadDate         = "Dates that cannot be read were left out."
	noteFuture          = "Changes dated in the future got the time of the import."
	noteNoList          = `Cards whose list is not in the file were put in the list "` + recoveredListName + `".`
	noteNoLabel         = "Labels that are not in the file were left off their cards."
	noteOrphanChecklist = "Checklists whose card is not in the file were left out."
	noteItemState       = "Checklist items in an unknown state were left unticked."
	noteEmptyComment    = "Comments with no text were left out."
	noteOrphanComment   = "Comments whose card is not in the file were left out."
	noteMissingComments = "Comments that Trello counts are not in the file: an export holds only the last 1,000 actions."
	noteNotALink        = "Attachments that are not http or https links were left out."
	noteFieldType       = "Custom fields of an unknown type were left out."
	noteFieldValue      = "Custom field values that fit no field or option in the file were left out."
	noteLostMove        = "Moves of a card or to a list that is not in the file were left out."
	noteBridgedMove     = "Moves that the file's history lacks were added, with no author, so that each card ends in its list."
	noteOtherActions    = "Other kinds of action were not replayed. The board shows their outcome."
	noteMembers         = "Trello's members became imported users, who have no access. Add members to share the board."
	noteIdleMembers     = "Members with no cards, comments, votes or history got no user. Invite them to share the board."
	noteGuessedTime     = "The file does not say when some cards were completed or archived. They got the time of their last activity."
	noteRoles           = `Separators, mirrors, links and templates became ordinary cards. Their role is in the data "` + detailsNamespace + `/card".`
	noteDetails         = `Details that boardlog does not show were kept as application data, in "` + detailsNamespace + `" and "` + listsNamespace + `".`
	noteVotes           = `Votes became application data, in "` + votesNamespace + `".`
	noteHiddenVotes     = "Votes whose voters are not in the file were left out."
	notePowerUps        = `Power-Up data became application data, in "` + powerUpsNamespace + `".`
	notePrivatePowerUps = "Private Power-Up data was left out, since it can hold a person's secrets and the whole board could read it."
	noteBadData         = "Power-Up data and details that are empty or over the limits of application data were left out."
	noteUnsupported     = "Details that boardlog has no place for were left out."
)

// NoteUploads is the note on uploads. A client that goes on to attach the files leaves it out.
const NoteUploads = "Uploaded files are links to Trello, until `boardlog import trello` brings them with --download or --uploads."
