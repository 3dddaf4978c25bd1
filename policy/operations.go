package policy

import (
	"slices"
	"strings"

	"icebroker/internal/model"
)

// Operation is something that a caller can ask for, with the privileges that it takes.
type Operation struct {
	// Name appears in audit lines, in OPA's input and in explanations.
	Name  string
	needs privileges
	rule  rule
}

// rule says how an operation's privileges are looked for.
type rule int

const (
	// onObject counts grants on the object and above it.
	onObject rule = iota
	// onParent is for an object that is not there yet: only grants above it count.
	onParent
	// onCatalog counts only grants on the whole catalog.
	onCatalog
	// ifVisible needs no privilege: it is enough that the caller may see the object.
	ifVisible
	// onObjectOrBrowse is like onObject, but a caller who can only see the object gets a permit that BrowsesOnly.
	onObjectOrBrowse
	// administering is like onObject, and also counts the privileges of service_admin. OPA alone can never allow it.
	administering
	// onRealm is administering with no object.
	onRealm
)

var operations []*Operation

func define(name string, rule rule, needs string) *Operation {
	op := &Operation{Name: name, rule: rule, needs: named(needs)}
	operations = append(operations, op)
	return op
}

// Operations on what a catalog holds. A listing's object is the namespace that is listed, or the catalog.
var (
	GetConfig      = define("GET_CONFIG", ifVisible, "")
	ChooseLocation = define("CHOOSE_LOCATION", onCatalog, "TABLE_CREATE TABLE_WRITE_DATA")

	ListUnownedPlaces = define("LIST_UNOWNED_PLACES", onCatalog, "TABLE_CREATE TABLE_WRITE_DATA")
	AdoptPlaces       = define("ADOPT_PLACES", onCatalog, "TABLE_CREATE TABLE_WRITE_DATA")

	ListNamespaces  = define("LIST_NAMESPACES", ifVisible, "")
	NamespaceExists = define("NAMESPACE_EXISTS", ifVisible, "")
	LoadNamespace   = define("LOAD_NAMESPACE", onObjectOrBrowse, "NAMESPACE_READ_PROPERTIES")
	CreateNamespace = define("CREATE_NAMESPACE", onParent, "NAMESPACE_CREATE")
	UpdateNamespace = define("UPDATE_NAMESPACE", onObject, "NAMESPACE_WRITE_PROPERTIES")
	DropNamespace   = define("DROP_NAMESPACE", onObject, "NAMESPACE_DROP")

	ListTables          = define("LIST_TABLES", ifVisible, "")
	TableExists         = define("TABLE_EXISTS", ifVisible, "")
	LoadTable           = define("LOAD_TABLE", onObject, "TABLE_READ_PROPERTIES")
	CreateTable         = define("CREATE_TABLE", onParent, "TABLE_CREATE")
	RegisterTable       = define("REGISTER_TABLE", onCatalog, "TABLE_CREATE TABLE_WRITE_DATA")
	OverwriteTable      = define("OVERWRITE_TABLE", onCatalog, "TABLE_FULL_METADATA TABLE_WRITE_DATA")
	UpdateTable         = define("UPDATE_TABLE", onObject, "TABLE_WRITE_PROPERTIES")
	CommitTransaction   = define("COMMIT_TRANSACTION", ifVisible, "") // each of its commits is authorized as it would be alone
	ConvertTable        = define("CONVERT_TABLE", onCatalog, "TABLE_CREATE TABLE_DROP TABLE_WRITE_DATA")
	UndoConversion      = define("UNDO_CONVERSION", onCatalog, "TABLE_CREATE TABLE_DROP TABLE_WRITE_DATA")
	PlanConversion      = define("PLAN_CONVERSION", onCatalog, "TABLE_CREATE TABLE_DROP TABLE_WRITE_DATA")
	DropTable           = define("DROP_TABLE", onObject, "TABLE_DROP")
	PurgeTable          = define("PURGE_TABLE", onObject, "TABLE_DROP TABLE_WRITE_DATA")
	UnregisterTable     = define("UNREGISTER_TABLE", onObject, "TABLE_DROP TABLE_READ_PROPERTIES")
	UndropTable         = define("UNDROP_TABLE", onParent, "TABLE_CREATE") // and DropTable on what was dropped
	ListDropped         = define("LIST_DROPPED", ifVisible, "")
	RenameTable         = define("RENAME_TABLE", onObject, "TABLE_DROP")
	RenameTableInto     = define("RENAME_TABLE_INTO", onParent, "TABLE_CREATE TABLE_LIST")
	ReadData            = define("READ_DATA", onObject, "TABLE_READ_DATA")
	WriteData           = define("WRITE_DATA", onObject, "TABLE_WRITE_DATA")
	LoadCredentials     = define("LOAD_CREDENTIALS", onObject, "TABLE_READ_DATA")
	SignRequest         = define("SIGN_REQUEST", onObject, "TABLE_READ_DATA")
	PlanScan            = define("PLAN_SCAN", onObject, "TABLE_READ_DATA")
	FetchPlan           = define("FETCH_PLAN", onObject, "TABLE_READ_DATA")
	FetchScanTasks      = define("FETCH_SCAN_TASKS", onObject, "TABLE_READ_DATA")
	CancelPlan          = define("CANCEL_PLAN", onObject, "TABLE_READ_DATA")
	DescribeFiles       = define("DESCRIBE_FILES", onObject, "TABLE_READ_DATA")
	ReportScanMetrics   = define("REPORT_SCAN_METRICS", onObject, "TABLE_READ_DATA")
	ReportCommitMetrics = define("REPORT_COMMIT_METRICS", onObject, "TABLE_WRITE_DATA")
	SendNotification    = define("SEND_NOTIFICATION", onCatalog,
		"TABLE_CREATE TABLE_WRITE_PROPERTIES TABLE_DROP NAMESPACE_CREATE NAMESPACE_DROP")

	ListFunctions = define("LIST_FUNCTIONS", onObject, "VIEW_LIST")
	LoadFunction  = define("LOAD_FUNCTION", onObject, "VIEW_READ_PROPERTIES")

	ListViews      = define("LIST_VIEWS", ifVisible, "")
	ViewExists     = define("VIEW_EXISTS", ifVisible, "")
	LoadView       = define("LOAD_VIEW", onObject, "VIEW_READ_PROPERTIES")
	CreateView     = define("CREATE_VIEW", onParent, "VIEW_CREATE")
	RegisterView   = define("REGISTER_VIEW", onCatalog, "VIEW_CREATE TABLE_CREATE TABLE_WRITE_DATA")
	ReplaceView    = define("REPLACE_VIEW", onObject, "VIEW_WRITE_PROPERTIES")
	DropView       = define("DROP_VIEW", onObject, "VIEW_DROP")
	UndropView     = define("UNDROP_VIEW", onParent, "VIEW_CREATE")
	RenameView     = define("RENAME_VIEW", onObject, "VIEW_DROP")
	RenameViewInto = define("RENAME_VIEW_INTO", onParent, "VIEW_CREATE VIEW_LIST")

	ListPolicies         = define("LIST_POLICIES", ifVisible, "")
	PolicyExists         = define("POLICY_EXISTS", ifVisible, "")
	LoadPolicy           = define("LOAD_POLICY", onObject, "POLICY_READ")
	CreatePolicy         = define("CREATE_POLICY", onParent, "POLICY_CREATE")
	UpdatePolicy         = define("UPDATE_POLICY", onObject, "POLICY_WRITE")
	DropPolicy           = define("DROP_POLICY", onObject, "POLICY_DROP")
	AttachPolicy         = define("ATTACH_POLICY", onObject, "POLICY_ATTACH")
	DetachPolicy         = define("DETACH_POLICY", onObject, "POLICY_DETACH")
	AttachPolicyTo       = perKind("ATTACH_POLICY_TO_*", onObject, "*_ATTACH_POLICY", policyTargets)
	DetachPolicyFrom     = perKind("DETACH_POLICY_FROM_*", onObject, "*_DETACH_POLICY", policyTargets)
	ApplicablePoliciesOn = perKind("APPLICABLE_POLICIES_ON_*", onObject, "*_READ_PROPERTIES", policyTargets)
)

// Administration of one catalog.
var (
	GetCatalog = define("GET_CATALOG", administering, "CATALOG_READ_PROPERTIES")
	// UpdateCatalog covers properties; ConfigureCatalog covers the connection, storage and mounts.
	UpdateCatalog    = define("UPDATE_CATALOG", administering, "CATALOG_WRITE_PROPERTIES")
	ConfigureCatalog = define("CONFIGURE_CATALOG", administering, "SERVICE_MANAGE_ACCESS")
	DeleteCatalog    = define("DELETE_CATALOG", administering, "CATALOG_DROP")
	CheckTables      = define("CHECK_TABLES", administering, "CATALOG_MANAGE_ACCESS")

	MoveObjects    = define("MOVE_OBJECTS", administering, "SERVICE_MANAGE_ACCESS")
	ListForwards   = define("LIST_FORWARDS", administering, "SERVICE_MANAGE_ACCESS")
	RemoveForwards = define("REMOVE_FORWARDS", administering, "SERVICE_MANAGE_ACCESS")

	ListCatalogRoles  = define("LIST_CATALOG_ROLES", administering, "CATALOG_ROLE_LIST")
	CreateCatalogRole = define("CREATE_CATALOG_ROLE", administering, "CATALOG_ROLE_CREATE")
	GetCatalogRole    = define("GET_CATALOG_ROLE", administering, "CATALOG_ROLE_READ_PROPERTIES")
	UpdateCatalogRole = define("UPDATE_CATALOG_ROLE", administering, "CATALOG_ROLE_WRITE_PROPERTIES")
	DeleteCatalogRole = define("DELETE_CATALOG_ROLE", administering, "CATALOG_ROLE_DROP")
	AssignCatalogRole = define("ASSIGN_CATALOG_ROLE", administering, "CATALOG_ROLE_MANAGE_GRANTS_ON_SECURABLE")
	RevokeCatalogRole = define("REVOKE_CATALOG_ROLE", administering, "CATALOG_ROLE_MANAGE_GRANTS_ON_SECURABLE")
	ListAssignees     = define("LIST_ASSIGNEES", administering, "CATALOG_ROLE_LIST_GRANTS")
	ListGrants        = define("LIST_GRANTS", administering, "CATALOG_ROLE_LIST_GRANTS")
	GrantOn           = perKind("GRANT_ON_*", administering, "*_MANAGE_GRANTS_ON_SECURABLE", allKinds)
	RevokeOn          = perKind("REVOKE_ON_*", administering, "*_MANAGE_GRANTS_ON_SECURABLE", allKinds)
	// RevokeFromRole is checked on the catalog, in addition to RevokeOn on the object.
	RevokeFromRole = define("REVOKE_FROM_ROLE", administering, "CATALOG_ROLE_MANAGE_GRANTS_FOR_GRANTEE")
	ExplainAccess  = define("EXPLAIN_ACCESS", administering, "CATALOG_ROLE_LIST_GRANTS")

	ReadCatalogHistory = define("READ_CATALOG_HISTORY", administering, "CATALOG_MANAGE_ACCESS")
)

// Administration of a realm. The object is the zero Securable.
var (
	ManageService = define("MANAGE_SERVICE", onRealm, "SERVICE_MANAGE_ACCESS")
	// ReviewService is also for the roles in the realm's reviewers.
	ReviewService = define("REVIEW_SERVICE", onRealm, "SERVICE_MANAGE_ACCESS")
	ListChanges   = define("LIST_CHANGES", onRealm, "SERVICE_MANAGE_ACCESS")
	ReadHistory   = define("READ_HISTORY", onRealm, "SERVICE_MANAGE_ACCESS")
	ListCatalogs  = define("LIST_CATALOGS", onRealm, "CATALOG_LIST")
	CreateCatalog = define("CREATE_CATALOG", onRealm, "CATALOG_CREATE")

	ListPrincipals  = define("LIST_PRINCIPALS", onRealm, "PRINCIPAL_LIST")
	CreatePrincipal = define("CREATE_PRINCIPAL", onRealm, "PRINCIPAL_CREATE")
	GetPrincipal    = define("GET_PRINCIPAL", onRealm, "PRINCIPAL_READ_PROPERTIES")
	UpdatePrincipal = define("UPDATE_PRINCIPAL", onRealm, "PRINCIPAL_WRITE_PROPERTIES")
	DeletePrincipal = define("DELETE_PRINCIPAL", onRealm, "PRINCIPAL_DROP")
	// RotateCredentials is for the principal itself: see Caller.Is.
	RotateCredentials = define("ROTATE_CREDENTIALS", onRealm, "")
	ResetCredentials  = define("RESET_CREDENTIALS", onRealm, "PRINCIPAL_RESET_CREDENTIALS")
	ListMemberships   = define("LIST_MEMBERSHIPS", onRealm, "PRINCIPAL_LIST_GRANTS")

	ListPrincipalRoles  = define("LIST_PRINCIPAL_ROLES", onRealm, "PRINCIPAL_ROLE_LIST")
	CreatePrincipalRole = define("CREATE_PRINCIPAL_ROLE", onRealm, "PRINCIPAL_ROLE_CREATE")
	GetPrincipalRole    = define("GET_PRINCIPAL_ROLE", onRealm, "PRINCIPAL_ROLE_READ_PROPERTIES")
	UpdatePrincipalRole = define("UPDATE_PRINCIPAL_ROLE", onRealm, "PRINCIPAL_ROLE_WRITE_PROPERTIES")
	DeletePrincipalRole = define("DELETE_PRINCIPAL_ROLE", onRealm, "PRINCIPAL_ROLE_DROP")
	AssignPrincipalRole = define("ASSIGN_PRINCIPAL_ROLE", onRealm, "PRINCIPAL_ROLE_MANAGE_GRANTS_ON_SECURABLE")
	RevokePrincipalRole = define("REVOKE_PRINCIPAL_ROLE", onRealm,
		"PRINCIPAL_ROLE_MANAGE_GRANTS_ON_SECURABLE PRINCIPAL_MANAGE_GRANTS_FOR_GRANTEE")
	ListMembers     = define("LIST_MEMBERS", onRealm, "PRINCIPAL_ROLE_LIST_GRANTS")
	ListAssignments = define("LIST_ASSIGNMENTS", onRealm, "PRINCIPAL_ROLE_LIST_GRANTS")
)

var (
	policyTargets = []model.Kind{model.KindCatalog, model.KindNamespace, model.KindTable}
	allKinds      = append(slices.Clip(policyTargets), model.KindView, model.KindPolicy)
)

// perKind defines an operation for each kind of object, whose name stands in for the star.
func perKind(name string, rule rule, needs string, kinds []model.Kind) map[model.Kind]*Operation {
	all := map[model.Kind]*Operation{}
	for _, kind := range kinds {
		fill := strings.NewReplacer("*", strings.ToUpper(string(kind)))
		all[kind] = define(fill.Replace(name), rule, fill.Replace(needs))
	}
	return all
}

// visibilityOperation holds, for each kind, the operation that decides whether a caller may know of an object.
var visibilityOperation = map[model.Kind]*Operation{
	model.KindCatalog: GetConfig, model.KindNamespace: NamespaceExists, model.KindTable: TableExists,
	model.KindView: ViewExists, model.KindPolicy: PolicyExists,
}

// Operations lists every operation.
func Operations() []*Operation { return slices.Clone(operations) }

// OperationNamed finds an operation however its name is written: LOAD_TABLE, load-table or loadTable. It may be nil.
func OperationNamed(name string) *Operation {
	bare := strings.NewReplacer("_", "", "-", "", " ", "")
	for _, op := range operations {
		if strings.EqualFold(bare.Replace(op.Name), bare.Replace(name)) {
			return op
		}
	}
	return nil
}

// Needs lists the privileges that the operation takes, all of them.
func (o *Operation) Needs() []string { return o.needs.names() }

func (o *Operation) administers() bool { return o.rule == administering || o.rule == onRealm }

// updatePrivileges holds the privilege for each update of a commit that has one of its own.
var updatePrivileges = map[string]privileges{
	"assign-uuid":            named("TABLE_ASSIGN_UUID"),
	"upgrade-format-version": named("TABLE_UPGRADE_FORMAT_VERSION"),
	"add-schema":             named("TABLE_ADD_SCHEMA"),
	"set-current-schema":     named("TABLE_SET_CURRENT_SCHEMA"),
	"add-spec":               named("TABLE_ADD_PARTITION_SPEC"),
	"remove-partition-specs": named("TABLE_REMOVE_PARTITION_SPECS"),
	"add-sort-order":         named("TABLE_ADD_SORT_ORDER"),
	"set-default-sort-order": named("TABLE_SET_DEFAULT_SORT_ORDER"),
	"add-snapshot":           named("TABLE_ADD_SNAPSHOT"),
	"set-snapshot-ref":       named("TABLE_SET_SNAPSHOT_REF"),
	"remove-snapshots":       named("TABLE_REMOVE_SNAPSHOTS"),
	"remove-snapshot-ref":    named("TABLE_REMOVE_SNAPSHOT_REF"),
	"set-location":           named("TABLE_SET_LOCATION"),
	"set-properties":         named("TABLE_SET_PROPERTIES"),
	"remove-properties":      named("TABLE_REMOVE_PROPERTIES"),
	"set-statistics":         named("TABLE_SET_STATISTICS"),
	"remove-statistics":      named("TABLE_REMOVE_STATISTICS"),
}

// CommitOperation is UpdateTable for a commit whose updates have these actions. It takes just their privileges.
func CommitOperation(actions []string) *Operation {
	if len(actions) == 0 {
		return UpdateTable
	}
	op := &Operation{Name: UpdateTable.Name}
	for _, action := range actions {
		needs, own := updatePrivileges[action]
		if !own {
			return UpdateTable
		}
		op.needs = op.needs.with(needs)
	}
	return op
}
