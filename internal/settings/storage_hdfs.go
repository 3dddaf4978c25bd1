package settings

import "net"

// HDFS says how the server reaches hdfs:// locations. Without it, a location's host is the name node.
type HDFS struct {
	// ConfDir names a folder on the server with core-site.xml and hdfs-site.xml, which supply what is left out here.
	ConfDir string `json:"conf-dir,omitempty"`
	// NameServices lists the name nodes, as host:port, of each HA name service.
	NameServices map[string][]string `json:"name-services,omitempty"`
	// User is the name given to an unsecured cluster. The default is icebroker.
	User string `json:"user,omitempty" secret:"binding"`
	// UseDatanodeHostname reaches data nodes by name instead of by address.
	UseDatanodeHostname bool      `json:"use-datanode-hostname,omitempty"`
	Kerberos            *Kerberos `json:"kerberos,omitempty"`
}

// check accepts nil.
func (h *HDFS) check() Problems {
	if h == nil {
		return nil
	}
	var problems, services Problems
	for service, nodes := range h.NameServices {
		if len(nodes) == 0 {
			services.Add(service, "a name service needs at least one name node")
		}
		for _, node := range nodes {
			if _, _, err := net.SplitHostPort(node); err != nil {
				services.Add(service, "name node %q must be written as host:port", node)
			}
		}
	}
	problems.Nest(services, "name-services")
	if h.Kerberos != nil {
		problems.Nest(h.Kerberos.check(h.ConfDir != ""), "kerberos")
	}
	return problems
}

// usesServerIdentity reports whether the settings, which may be nil, name files on the server.
func (h *HDFS) usesServerIdentity() bool {
	return h != nil && (h.ConfDir != "" || h.Kerberos != nil)
}
