// Package migrationsfree has no code. Its tests hold every build to the rules in README.md, which
// let older and newer builds run on one log and one database.
package migrationsfree
