module github.com/pqwire/pqwire/compat

go 1.25.0

require (
	github.com/pqwire/pqwire v0.0.0
	github.com/stretchr/testify v1.12.1
)

require go.yaml.in/yaml/v3 v3.0.5 // indirect

replace github.com/pqwire/pqwire => ../
