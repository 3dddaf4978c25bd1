package glue

import (
	"context"
	"encoding/base64"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/glue"

	"icebroker/backends"
	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/internal/storage"
)

// batchSize is the most tables or databases that Glue returns at once.
const batchSize = 100

// pageOf makes a page of any size out of Glue's batches, some of which may hold nothing that belongs. Its token is the
// page's last name, and Glue's token for the batch that held it.
func pageOf(page backends.Page, fetch func(token string) (names []string, next string, err error)) (backends.Listing, error) {
	encoded, token, _ := strings.Cut(page.Token, ".")
	after, err := base64.RawURLEncoding.DecodeString(encoded)
	if err != nil {
		return backends.Listing{}, fault.BadRequest.New("Invalid page token")
	}
	var listing backends.Listing
	for tokenOfLast := ""; ; after = nil {
		names, next, err := fetch(token)
		if err != nil {
			return backends.Listing{}, err
		}
		for _, name := range slices.Sorted(slices.Values(names)) {
			switch {
			case name <= string(after):
			case page.Size > 0 && len(listing.Names) == page.Size:
				listing.Next = base64.RawURLEncoding.EncodeToString([]byte(listing.Names[page.Size-1])) + "." + tokenOfLast
				return listing, nil
			default:
				listing.Names, tokenOfLast = append(listing.Names, name), token
			}
		}
		if token = next; token == "" {
			return listing, nil
		}
	}
}

// entries reads one batch of a database's tables, and settles the placeholders among them.
func (d *driver) entries(ctx context.Context, namespace model.Namespace, token string) (found []*entry, next string, err error) {
	if token == "" {
		if _, err := d.database(ctx, namespace); err != nil {
			return nil, "", err
		}
	} else if !isDatabase(namespace) {
		return nil, "", model.MissingNamespace(namespace)
	}
	output, err := read(ctx, d, d.client.GetTables, &sdk.GetTablesInput{
		CatalogId: d.catalogID, DatabaseName: &namespace[0], NextToken: storage.Optional(token), MaxResults: aws.Int32(batchSize),
	})
	if err != nil {
		return nil, "", orMissing(err, namespace)
	}
	for _, table := range output.TableList {
		settled, err := d.settle(ctx, &entry{table, model.Ident{Namespace: namespace, Name: aws.ToString(table.Name)}})
		if err != nil {
			return nil, "", err
		}
		if settled != nil {
			found = append(found, settled)
		}
	}
	return found, aws.ToString(output.NextToken), nil
}

func (d *driver) List(ctx context.Context, kind model.Kind, namespace model.Namespace, page backends.Page) (backends.Listing, error) {
	return d.list(ctx, namespace, page, func(e *entry) bool { return e.pointer().Kind == kind })
}

func (d *driver) list(ctx context.Context, namespace model.Namespace, page backends.Page, belongs func(*entry) bool) (backends.Listing, error) {
	return pageOf(page, func(token string) (names []string, next string, err error) {
		batch, next, err := d.entries(ctx, namespace, token)
		for _, e := range batch {
			if belongs(e) {
				names = append(names, e.id.Name)
			}
		}
		return names, next, err
	})
}
