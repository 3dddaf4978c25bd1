package settings

import "slices"

// The levels of protection that SASL negotiates, by Hadoop's names.
const (
	ProtectionAuthentication = "authentication"
	ProtectionIntegrity      = "integrity"
	ProtectionPrivacy        = "privacy"
)

// Protections lists the levels in rising order.
var Protections = []string{ProtectionAuthentication, ProtectionIntegrity, ProtectionPrivacy}

// Kerberos is an identity that signs in from a keytab.
type Kerberos struct {
	// Principal is the broker's own, such as icebroker@EXAMPLE.COM.
	Principal string `json:"principal,omitempty"`
	// Keytab names a file on the server. It is read again at each sign-in, so it can be rotated.
	Keytab string `json:"keytab,omitempty"`
	// Krb5Conf names a file on the server. The default is /etc/krb5.conf.
	Krb5Conf string `json:"krb5-conf,omitempty"`
	// ServicePrincipal is the upstream's, such as hive/_HOST@EXAMPLE.COM. _HOST stands for the host being reached.
	ServicePrincipal string `json:"service-principal,omitempty"`
	// Protection is the least that the broker accepts: authentication (the default), integrity or privacy.
	Protection string `json:"protection,omitempty"`
}

// check lets the service's principal be absent if a site file may supply it.
func (k *Kerberos) check(hasSite bool) Problems {
	var problems Problems
	if k.Principal == "" {
		problems.Add("principal", "kerberos needs a principal, such as icebroker@EXAMPLE.COM")
	}
	if k.Keytab == "" {
		problems.Add("keytab", "kerberos needs the path of a keytab")
	}
	if k.ServicePrincipal == "" && !hasSite {
		problems.Add("service-principal", "kerberos needs the upstream's principal, such as service/_HOST@EXAMPLE.COM")
	}
	if k.Protection != "" && !slices.Contains(Protections, k.Protection) {
		problems.Add("protection", "unknown protection %q; use authentication, integrity or privacy", k.Protection)
	}
	return problems
}
