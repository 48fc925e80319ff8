package backup

// Write lets a test act between the steps of a backup.
var Write = Service.write
