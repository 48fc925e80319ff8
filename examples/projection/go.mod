module example.com/comments

go 1.26.8

// A dependency of Pebble asks for this old module. In a Go workspace, its packages clash with their newer copies.
exclude google.golang.org/genproto v0.0.0-20230410155749-daa745c078e1
