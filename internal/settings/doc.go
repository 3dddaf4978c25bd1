// Package settings describes a catalog's Connection and Storage, and checks them.
//
// A setting is described once, as a struct field. Its json tag is its key in the configuration file, the API, the
// console and the store. Its secret tag says how it is protected:
//
//	secret:"value"    a Secret, which is never shown
//	secret:"binding"  says where the secrets of its group are sent, or whose they are; a change needs them given again
//
// Fields reads the tags of a type, and Walk visits each Node of a value. Reading and writing the file, MaskSecrets,
// KeepSecrets and Flatten are built on those two. A check returns Problems, each with the path of its setting.
//
// It may import internal/location, and nothing else of icebroker.
package settings
