package backup

// Write lets a test act between the batches of a backup.
var Write = Service.write
