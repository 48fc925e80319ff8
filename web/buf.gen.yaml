version: v2
clean: true
inputs:
  - directory: api
    # Validation is the server's work, and its schema would double the size of ours.
    exclude_types:
      - buf.validate.field
      - buf.validate.message
      - buf.validate.oneof
plugins:
  - local: web/node_modules/.bin/protoc-gen-es
    out: web/src/gen
    opt: [target=ts, import_extension=js]
