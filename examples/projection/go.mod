module example.com/comments

go 1.26.8
