# The 81 classes of the Grocery Store Dataset (Klasson, Zhang and Kjellström, WACV 2019), grouped as its
# training folders are.
Fruit:
  Apple: [Golden-Delicious, Granny-Smith, Pink-Lady, Red-Delicious, Royal-Gala]
  Avocado:
  Banana:
  Kiwi:
  Lemon:
  Lime:
  Mango:
  Melon: [Cantaloupe, Galia-Melon, Honeydew-Melon, Watermelon]
  Nectarine:
  Orange:
  Papaya:
  Passion-Fruit:
  Peach:
  Pear: [Anjou, Conference, Kaiser]
  Pineapple:
  Plum:
  Pomegranate:
  Red-Grapefruit:
  Satsumas:
Packages:
  Juice:
    - Bravo-Apple-Juice
    - Bravo-Orange-Juice
    - God-Morgon-Apple-Juice
    - God-Morgon-Orange-Juice
    - God-Morgon-Orange-Red-Grapefruit-Juice
    - God-Morgon-Red-Grapefruit-Juice
    - Tropicana-Apple-Juice
    - Tropicana-Golden-Grapefruit
    - Tropicana-Juice-Smooth
    - Tropicana-Mandarin-Morning
  Milk:
    - Arla-Ecological-Medium-Fat-Milk
    - Arla-Lactose-Medium-Fat-Milk
    - Arla-Medium-Fat-Milk
    - Arla-Standard-Milk
    - Garant-Ecological-Medium-Fat-Milk
    - Garant-Ecological-Standard-Milk
  Oat-Milk: [Oatly-Oat-Milk]
  Oatghurt: [Oatly-Natural-Oatghurt]
  Sour-Cream: [Arla-Ecological-Sour-Cream, Arla-Sour-Cream]
  Sour-Milk: [Arla-Sour-Milk]
  Soy-Milk: [Alpro-Fresh-Soy-Milk, Alpro-Shelf-Soy-Milk]
  Soyghurt: [Alpro-Blueberry-Soyghurt, Alpro-Vanilla-Soyghurt]
  Yoghurt:
    - Arla-Mild-Vanilla-Yoghurt
    - Arla-Natural-Mild-Low-Fat-Yoghurt
    - Arla-Natural-Yoghurt
    - Valio-Vanilla-Yoghurt
    - Yoggi-Strawberry-Yoghurt
    - Yoggi-Vanilla-Yoghurt
Vegetables:
  Asparagus:
  Aubergine:
  Brown-Cap-Mushroom:
  Cabbage:
  Carrots:
  Cucumber:
  Garlic:
  Ginger:
  Leek:
  Onion: [Yellow-Onion]
  Pepper: [Green-Bell-Pepper, Orange-Bell-Pepper, Red-Bell-Pepper, Yellow-Bell-Pepper]
  Potato: [Floury-Potato, Solid-Potato, Sweet-Potato]
  Red-Beet:
  Tomato: [Beef-Tomato, Regular-Tomato, Vine-Tomato]
  Zucchini:
