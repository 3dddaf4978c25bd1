package settings

import "regexp"

var (
	awsAccount = regexp.MustCompile(`^[0-9]{12}$`)
	awsRegion  = regexp.MustCompile(`^[a-z0-9-]+$`)
)

func (c *Connection) checkGlue() (problems Problems) {
	if c.URI != "" {
		problems = checkUpstreamURL("uri", c.URI, "https", "http")
	}
	if c.RemoteCatalog != "" && !awsAccount.MatchString(c.RemoteCatalog) {
		problems.Add("remote-catalog", "must be the 12 digits of an AWS account; reach S3 Tables and other federated catalogs with a rest connection")
	}
	if c.Auth == nil || c.Auth.Type != AuthSigV4 {
		problems.Add("auth", "Glue needs the type sigv4 and a signing-region")
		return problems
	}
	auth := c.Auth.checkREST()
	if c.Auth.SigningRegion != "" && !awsRegion.MatchString(c.Auth.SigningRegion) {
		auth.Add("signing-region", "must be a region such as eu-west-1")
	}
	if c.Auth.SigningName != "" && c.Auth.SigningName != "glue" {
		auth.Add("signing-name", "is always glue; remove it")
	}
	problems.Nest(auth, "auth")
	return problems
}
