package glue

import (
	"cmp"
	"context"
	"maps"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/glue"
	"github.com/aws/aws-sdk-go-v2/service/glue/types"

	"icebroker/backends"
	"icebroker/backends/hivetable"
	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/internal/storage"
)

// The properties of a namespace that are fields of its database. The others are parameters.
const (
	locationProperty = "location"
	commentProperty  = "comment"
)

// isOwn leaves out a resource link and a federated database, whose tables belong to another catalog.
func isOwn(database *types.Database) bool {
	return database.TargetDatabase == nil && database.FederatedDatabase == nil
}

func orMissing(err error, namespace model.Namespace) error {
	if hasCode(err, codeNotFound) {
		return model.MissingNamespace(namespace)
	}
	return err
}

func (d *driver) database(ctx context.Context, namespace model.Namespace) (*types.Database, error) {
	if !isDatabase(namespace) {
		return nil, model.MissingNamespace(namespace)
	}
	output, err := read(ctx, d, d.client.GetDatabase, &sdk.GetDatabaseInput{CatalogId: d.catalogID, Name: &namespace[0]})
	switch {
	case err != nil:
		return nil, orMissing(err, namespace)
	case output.Database == nil:
		return nil, fault.Unavailable.New("Glue's answer holds no database")
	case !isOwn(output.Database):
		return nil, model.MissingNamespace(namespace)
	}
	return output.Database, nil
}

func (d *driver) ListNamespaces(ctx context.Context, parent model.Namespace, page backends.Page) (backends.Listing, error) {
	if len(parent) > 0 {
		_, err := d.database(ctx, parent)
		return backends.Listing{}, err
	}
	return pageOf(page, func(token string) (names []string, next string, err error) {
		output, err := read(ctx, d, d.client.GetDatabases, &sdk.GetDatabasesInput{
			CatalogId: d.catalogID, NextToken: storage.Optional(token), MaxResults: aws.Int32(batchSize),
		})
		if err != nil {
			return nil, "", err
		}
		for _, database := range output.DatabaseList {
			if isOwn(&database) {
				names = append(names, aws.ToString(database.Name))
			}
		}
		return names, aws.ToString(output.NextToken), nil
	})
}

func propertiesOf(database *types.Database) map[string]string {
	properties := map[string]string{}
	maps.Copy(properties, database.Parameters)
	for key, field := range map[string]*string{locationProperty: database.LocationUri, commentProperty: database.Description} {
		if aws.ToString(field) != "" {
			properties[key] = *field
		}
	}
	return properties
}

func databaseInput(namespace model.Namespace, properties map[string]string) *types.DatabaseInput {
	parameters := maps.Clone(properties)
	delete(parameters, locationProperty)
	delete(parameters, commentProperty)
	return &types.DatabaseInput{
		Name: &namespace[0], Parameters: parameters,
		LocationUri: storage.Optional(properties[locationProperty]), Description: storage.Optional(properties[commentProperty]),
	}
}

func (d *driver) LoadNamespace(ctx context.Context, namespace model.Namespace) (map[string]string, error) {
	database, err := d.database(ctx, namespace)
	if err != nil {
		return nil, err
	}
	properties := propertiesOf(database)
	properties[locationProperty] = cmp.Or(properties[locationProperty], hivetable.DatabaseLocation(d.catalog, namespace))
	return properties, nil
}

func (d *driver) CreateNamespace(ctx context.Context, namespace model.Namespace, properties map[string]string) error {
	if !isDatabase(namespace) {
		return fault.BadRequest.New("Cannot create namespace %s: Glue has only one level of namespaces, with names of up to %d characters", namespace, maxName)
	}
	err := mutate(ctx, d, d.client.CreateDatabase, &sdk.CreateDatabaseInput{CatalogId: d.catalogID, DatabaseInput: databaseInput(namespace, properties)})
	if hasCode(err, codeExists) {
		return fault.AlreadyExists.New("Namespace already exists: %s", namespace)
	}
	return err
}

// inDatabaseTurn runs do while no other request, on any replica, changes a database or creates a table in it.
func (d *driver) inDatabaseTurn(ctx context.Context, namespace model.Namespace, do func(context.Context) error) error {
	return d.databaseTurns.Run(ctx, []model.Ident{{Namespace: namespace, Name: "*"}}, do)
}

func (d *driver) EditNamespace(ctx context.Context, namespace model.Namespace, edit func(map[string]string)) error {
	return d.inDatabaseTurn(ctx, namespace, func(ctx context.Context) error { return d.editDatabase(ctx, namespace, edit) })
}

func (d *driver) editDatabase(ctx context.Context, namespace model.Namespace, edit func(map[string]string)) error {
	database, err := d.database(ctx, namespace)
	if err != nil {
		return err
	}
	wanted := propertiesOf(database)
	if edit(wanted); maps.Equal(wanted, propertiesOf(database)) {
		return nil
	}
	input := databaseInput(namespace, wanted)
	input.CreateTableDefaultPermissions = database.CreateTableDefaultPermissions // Lake Formation's
	return orMissing(mutate(ctx, d, d.client.UpdateDatabase, &sdk.UpdateDatabaseInput{CatalogId: d.catalogID, Name: input.Name, DatabaseInput: input}), namespace)
}

// DropNamespace looks inside first, because Glue deletes a database with all that it holds.
func (d *driver) DropNamespace(ctx context.Context, namespace model.Namespace) error {
	return d.inDatabaseTurn(ctx, namespace, func(ctx context.Context) error {
		if err := d.checkNoFunctions(ctx, namespace); err != nil {
			return err
		}
		contents, err := d.list(ctx, namespace, backends.Page{Size: 1}, func(*entry) bool { return true })
		if err != nil {
			return err
		}
		if len(contents.Names) > 0 {
			return fault.NamespaceNotEmpty.New("Namespace %s is not empty", namespace)
		}
		return orMissing(mutate(ctx, d, d.client.DeleteDatabase, &sdk.DeleteDatabaseInput{CatalogId: d.catalogID, Name: &namespace[0]}), namespace)
	})
}

func (d *driver) checkNoFunctions(ctx context.Context, namespace model.Namespace) error {
	if _, err := d.database(ctx, namespace); err != nil {
		return err
	}
	input := &sdk.GetUserDefinedFunctionsInput{CatalogId: d.catalogID, DatabaseName: &namespace[0], Pattern: aws.String(".*")}
	for more := true; more; more = aws.ToString(input.NextToken) != "" {
		output, err := read(ctx, d, d.client.GetUserDefinedFunctions, input)
		if err != nil {
			return orMissing(backends.RefuseDenied(err), namespace)
		}
		if len(output.UserDefinedFunctions) > 0 {
			return fault.NamespaceNotEmpty.New("Namespace %s is not empty: it holds the function %s in Glue",
				namespace, aws.ToString(output.UserDefinedFunctions[0].FunctionName))
		}
		input.NextToken = output.NextToken
	}
	return nil
}
