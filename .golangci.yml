version: "2"
run:
  build-tags: [cluster]
linters:
  default: standard
  enable: [errorlint, misspell, nilnesserr, unconvert, unparam]
  settings:
    misspell:
      ignore-rules: [rela, mosquitto]
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
